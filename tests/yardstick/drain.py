"""From a drain to the last follower's update and a caller's last call, on three latchd or Consul servers.

    python3 drain.py [FOLLOWERS...]    # 100 and 10,000

Each follower has a connection: an xDS stream for latchd, and a blocking query for Consul, which is tried
both with stale reads and through its agents' cache. It needs Go, and finds Consul by $CONSUL or the PATH.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile

from ensemble import Ensemble, consul, latchd
from load import HERE


def measure(program: str, kind: str, followers: int) -> float:
    """Prints a row, and gives the median time to the last update."""
    with Ensemble(kind.removesuffix("-cached"), 3) as cluster:
        hosts = cluster.leader_first()
        leader, seconds = hosts.split(",")[0], 4 + followers / 1000
        bootstrap = subprocess.check_output([latchd(), "service", "xds-bootstrap", "--server", leader])
        flags = [f"-kind={kind}", f"-servers={hosts}", f"-followers={followers}", f"-for={seconds}s"]
        environment = {"GRPC_XDS_BOOTSTRAP_CONFIG": bootstrap.decode()}
        lines = subprocess.check_output([program, *flags], env=environment, timeout=90).splitlines()
    rounds = [json.loads(line) for line in lines]
    updates, calls = ([1000 * times[name] for times in rounds] for name in ("last_update", "last_call"))
    figures = "".join(f"{statistics.median(times):10.1f}{max(times):10.1f}" for times in (updates, calls))
    print(f"{kind:14}{followers:10}{len(rounds):8}{figures}", flush=True)
    return statistics.median(updates)


if __name__ == "__main__":
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    rivals = ["consul", "consul-cached"] if consul() else []
    if not rivals:
        print("there is no Consul to race: set CONSUL", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/followers"
        build = ["go", "build", "-C", str(HERE / "followers"), "-o", program]
        subprocess.run(build, check=True, env=os.environ | {"CGO_ENABLED": "0"})
        print(f"{'':32}{'last update, ms':>20}{'last call, ms':>20}")
        print(f"{'':14}{'followers':>10}{'drains':>8}" + f"{'median':>10}{'worst':>10}" * 2)
        for followers in map(int, sys.argv[1:] or ["100", "10000"]):
            ours, *theirs = [measure(program, kind, followers) for kind in ["latchd", *rivals]]
            if theirs:
                print(f"Consul's better median to the last update is {min(theirs) / ours:.2f} times latchd's")
