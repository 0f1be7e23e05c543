"""The p99 of those steps that run while one of three members writes a snapshot, at default settings.

    $(./setup) snapshots.py [--workload write] zookeeper latchd

The load itself causes the snapshots. One lasts from its file's birth to that file's last change.
"""

from __future__ import annotations

import argparse
import math
import subprocess
import sys
import time

from ensemble import Ensemble
from kazoo.client import KazooClient
from load import finish, report, start

FOLDER = 1000
# Its start and end, in microseconds since 1970.
Span = tuple[int, int]


def fill(cluster: Ensemble, znodes: int) -> None:
    client = KazooClient(cluster.hosts, timeout=30)
    client.start()
    for folder in range(znodes // FOLDER):
        batch = client.transaction()
        for path in [f"/{folder}", *(f"/{folder}/{leaf}" for leaf in range(1, FOLDER))]:
            batch.create(path, bytes(100))
        batch.commit()
    client.stop()
    if cluster.znodes(cluster.wait_ready()) < znodes:
        sys.exit(f"{cluster.kind} refused some of the znodes")


def snapshots_on_disk(cluster: Ensemble) -> dict[str, Span]:
    # Python cannot tell a file's birth. latchd may purge a file before stat gets to it.
    words = ["stat", "--format=%.6W %.6Z %n", *map(str, cluster.root.glob("*/data/**/snapshot*"))]
    lines = subprocess.run(words, check=False, capture_output=True, text=True).stdout.splitlines()
    fields = (line.split(maxsplit=2) for line in lines)
    return {name: (round(float(born) * 1e6), round(float(changed) * 1e6)) for born, changed, name in fields}


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def p99(steps: list[Span]) -> str:
    times = sorted(end - began for began, end in steps)
    return f"p99 {times[math.ceil(len(times) * 0.99) - 1] / 1000:.2f} ms of {len(times)} steps" if steps else "no steps"


def measure(cluster: Ensemble, workload: str, options: argparse.Namespace) -> None:
    log = cluster.root / f"{workload}.steps"
    snapshots: dict[str, Span] = {}
    protocol, warm = ("grpc", 1) if cluster.kind == "latchd" else ("zookeeper", options.warm)
    hosts = cluster.leader_first()
    run = start(hosts, "--steps", str(log), workload, protocol=protocol, warm=warm, seconds=options.seconds)
    while run.poll() is None:
        time.sleep(1)
        snapshots |= snapshots_on_disk(cluster)
    report(cluster.kind, finish(run))

    steps = [(int(began), int(end)) for began, end in map(str.split, log.read_text().splitlines())]
    counted = [span for span in snapshots.values() if span[0] and overlap(span, (steps[0][1], steps[-1][1]))]
    if not counted:
        sys.exit("no snapshot was written in the counted time: raise --seconds")
    during: list[Span] = []
    otherwise: list[Span] = []
    for step in steps:
        (during if any(overlap(step, span) for span in counted) else otherwise).append(step)
    mean = sum(end - began for began, end in counted) / len(counted) / 1e6
    print(f"  during {len(counted)} snapshots of {mean:.2f} s each: {p99(during)}; otherwise {p99(otherwise)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("systems", nargs="+", choices=["zookeeper", "latchd"])
    parser.add_argument("--workload", action="append", help="write by default; may be repeated")
    parser.add_argument("--znodes", type=int, default=1_000_000)
    parser.add_argument("--warm", type=float, default=10, help="seconds not counted on ZooKeeper")
    parser.add_argument("--seconds", type=float, default=12)
    options = parser.parse_args()
    for kind in options.systems:
        with Ensemble(kind, 3) as cluster:
            fill(cluster, options.znodes)
            for workload in options.workload or ["write"]:
                measure(cluster, workload, options)


if __name__ == "__main__":
    main()
