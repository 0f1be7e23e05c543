"""Three members at full load and default settings. It fails if the term changes or a session expires.

    python3 endurance.py [--seconds 600]
"""

from __future__ import annotations

import argparse
import contextlib
import re
import sys
import time

from ensemble import Ensemble, http
from load import finish, report, start

# All at once. `sessions` is 5,000 more sessions, with the default timeout, that must keep their locks.
WORKLOADS = ["write", "read", "lock-spread", "lock-hot", "sessions"]


def on_each_member(cluster: Ensemble, metric: str) -> list[float]:
    pages = (http(port, "/metrics", timeout=10) for port in cluster.ports)
    return [float(re.findall(rf"^latchd_{metric} (\S+)$", page, re.MULTILINE)[0]) for page in pages]


def endure(cluster: Ensemble, seconds: float) -> None:
    hosts, terms, began = cluster.leader_first(), on_each_member(cluster, "raft_term"), time.monotonic()
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(start(hosts, workload, seconds=seconds)) for workload in WORKLOADS]
        for run in runs:
            stack.callback(run.kill)
        while None in (statuses := [run.poll() for run in runs]) and not any(statuses):
            time.sleep(1)
            if (now := on_each_member(cluster, "raft_term")) != terms:
                sys.exit(f"after {time.monotonic() - began:.0f} s the terms went from {terms} to {now}")
            if expired := sum(on_each_member(cluster, "session_expiries_total")):
                sys.exit(f"after {time.monotonic() - began:.0f} s, {expired:.0f} sessions had expired")
        for run in runs:
            if run.returncode is not None:
                report("together", finish(run))
    memory = max(map(cluster.rss_mib, cluster.processes))
    print(f"no election and no expiry in {seconds:.0f} s; the largest member has {memory:.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600)
    options = parser.parse_args()
    with Ensemble("latchd", 3) as members:
        endure(members, options.seconds)
