"""Time latchd beyond the race: each workload small and large, and on other kinds of cluster.

    python3 width.py PART...
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from distant import Distant
from ensemble import Ensemble, latchd
from load import bench, finish, report, start

SIZES = {
    "lock-herd": [1000, 10_000],
    "write": [10_000, 100_000, 1_000_000],
    "read": [10_000, 100_000, 1_000_000],
    "children": [10_000, 100_000],
    "watches": [100_000, 1_000_000],
    "subscribe": [64, 640],
    "registry-watch": [100, 1000],
}
USUAL = ["lock-solo", "lock-spread", "write", "read"]


def growth() -> None:
    """On one node, where the cost of the tree shows most. The warm-up lets a long line form."""
    for workload in ["queue", "pick", "lock-herd"]:
        with Ensemble("latchd", 1) as node:
            for size in ["100", "100000"]:
                bench(size, node.hosts, "--size", size, workload, warm=4, seconds=6)


def sizes(*workloads: str) -> None:
    for workload in workloads:
        with Ensemble("latchd", 3) as cluster:
            for size in SIZES[workload]:
                bench(size, cluster.leader_first(), "--size", str(size), workload)


def big_tree(znodes: int) -> None:
    with Ensemble("latchd", 3) as cluster:
        began, leader = time.monotonic(), cluster.wait_ready()
        run = start(cluster.leader_first(), "--size", str(znodes), "big-tree", seconds=5)
        while run.poll() is None and cluster.znodes(leader) < znodes:
            time.sleep(0.1)
        seconds, filled = time.monotonic() - began, cluster.rss_mib(leader)
        most = filled
        while run.poll() is None:
            most = max(most, *map(cluster.rss_mib, cluster.processes))
            time.sleep(0.1)
        report(znodes, finish(run))
        print(f"filled in {seconds:.1f} s; the leader then had {filled:.0f} MiB, and no member over {most:.0f} MiB later")


def usual(label: str, hosts: str, *flags: str) -> None:
    bench(label, hosts, *flags, *USUAL)
    bench(f"{label}, 640", hosts, *flags, "--size", "640", "lock-spread")


def clusters() -> None:
    with Ensemble("latchd", 3) as cluster:
        usual("three", cluster.leader_first())
        usual("follower", cluster.leader_first().split(",")[1])
    with Ensemble("latchd", 5) as cluster:
        usual("five", cluster.leader_first())
    with tempfile.TemporaryDirectory() as folder:
        pem = Path(folder, "both.pem")
        subprocess.run(
            f"openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=latchd -addext subjectAltName=IP:127.0.0.1 "
            f"-addext basicConstraints=CA:false -keyout {pem} -out {pem}".split(),
            check=True,
            capture_output=True,
        )
        stores = [f"ssl.{store}.location={pem}" for store in ("keyStore", "quorum.keyStore", "quorum.trustStore")]
        with Ensemble("latchd", 3, "\n".join(["sslQuorum=true", *stores])) as cluster:
            usual("TLS", cluster.leader_first(), "--cacert", str(pem))


def costs(label: str, cluster: Ensemble, hosts: list[str]) -> None:
    """The members share the cores here, so what one more adds shows in CPU time rather than in rates."""
    roles = {node: cluster.role(node) for node in cluster.processes}
    seconds = 2
    for workload in USUAL:
        before = {node: cluster.cpu_seconds(node) for node in roles}
        [row] = bench(label, ",".join(hosts), workload, warm=0, seconds=seconds)
        micros = {node: (cluster.cpu_seconds(node) - before[node]) / (row["per_s"] * seconds) * 1e6 for node in roles}
        print(f"{'':14} µs of CPU a step:", ", ".join(f"{role} {micros[node]:.2f}" for node, role in roles.items()))


def observers() -> None:
    with Ensemble("latchd", 3) as cluster:
        costs("no observers", cluster, cluster.leader_first().split(","))
    with Ensemble("latchd", 5, observers=2) as cluster:
        hosts = cluster.leader_first().split(",")
        costs("on voters", cluster, hosts[:3])
        costs("on observers", cluster, hosts[3:])


def distance() -> None:
    """No delay shows what the relay itself costs."""
    for round_trip_ms in [0, 1, 10]:
        with Distant(3, round_trip_ms) as cluster:
            print(f"the round trip between members is {cluster.measured_round_trip_ms():.2f} ms")
            usual(f"{round_trip_ms} ms", cluster.leader_first())


def crowds(sessions: int) -> None:
    size = ["--size", str(sessions)]
    with Ensemble("latchd", 3) as cluster:
        # The measuring client is on a follower, and the leader dies once all the sessions are open.
        hosts = ",".join(cluster.leader_first().split(",")[::-1])
        run = start(hosts, *size, "--session-timeout", "30s", "sessions", seconds=35, stderr=subprocess.PIPE)
        assert run.stderr
        print(run.stderr.readline().decode(), end="")
        cluster.kill(cluster.wait_ready())
        report(sessions, finish(run))
    with Ensemble("latchd", 3) as cluster:
        bench(sessions, cluster.leader_first(), *size, "expiry", seconds=15)


def idle(seconds: int = 10) -> None:
    with Ensemble("latchd", 3) as cluster:
        time.sleep(1)
        before = {node: cluster.cpu_seconds(node) for node in cluster.processes}
        time.sleep(seconds)
        for node, earlier in before.items():
            print(f"an idle {cluster.role(node)} uses {(cluster.cpu_seconds(node) - earlier) / seconds:.1%} of a core")


def command(runs: int = 100) -> None:
    with Ensemble("latchd", 3) as cluster:
        words, times = [latchd(), "lock", "--server", cluster.hosts, "/x", "--", "true"], []
        for _ in range(runs):
            began = time.monotonic()
            subprocess.run(words, check=True)
            times.append((time.monotonic() - began) * 1000)
    print(f"latchd lock /x -- true: median {statistics.median(times):.1f} ms, slowest of {runs} {max(times):.1f} ms")


PARTS: dict[str, Callable[[], None]] = {
    "growth": growth,
    "sizes": partial(sizes, *SIZES),
    **{workload: partial(sizes, workload) for workload in SIZES},
    "big-tree": partial(big_tree, 1_000_000),
    "huge-tree": partial(big_tree, 10_000_000),
    "clusters": clusters,
    "observers": observers,
    "distance": distance,
    "small-crowds": partial(crowds, 5000),
    "crowds": partial(crowds, 50_000),
    "idle": idle,
    "command": command,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    for name in parser.parse_args().parts:
        PARTS[name]()
