"""Time latchd beyond the race: each workload small and large, and on other kinds of cluster.

    python3 width.py [growth] [sizes] [clusters] [crowds]
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from ensemble import Ensemble, latchd
from race import leader_first

SIZES = {
    "lock-herd": [10_000],
    "write": [10_000, 1_000_000],
    "read": [10_000, 1_000_000],
    "children": [10_000, 100_000],
    "watches": [100_000, 1_000_000],
    "big-tree": [1_000_000],
    "subscribe": [64],
    "registry-watch": [100],
}
USUAL = ["lock-solo", "lock-spread", "write", "read"]
CROWD = "50000"


def command(hosts: str, *words: str, warm: str = "500ms", seconds: int = 2) -> list[str]:
    return [latchd(), "bench", "--server", hosts, "--warm", warm, "--duration", f"{seconds}s", "--json", *words]


def report(label: str, lines: str) -> None:
    for row in map(json.loads, lines.splitlines()):
        print(f"{label:12} {row['workload']:15} {row['per_s']:9.0f}/s  p99 {row['p99_ms']:8.2f} ms", flush=True)


def bench(label: str, hosts: str, *words: str, warm: str = "500ms", seconds: int = 2) -> None:
    report(label, subprocess.check_output(command(hosts, *words, warm=warm, seconds=seconds), text=True))


def growth() -> None:
    """On one node, where the cost of the tree shows most. The warm-up lets a long line form."""
    for workload in ["queue", "pick", "lock-herd"]:
        with Ensemble("latchd", 1) as node:
            for size in ["100", "100000"]:
                bench(size, node.hosts, "--size", size, workload, warm="4s", seconds=6)


def sizes() -> None:
    for workload, all_sizes in SIZES.items():
        with Ensemble("latchd", 3) as cluster:
            for size in all_sizes:
                bench(str(size), leader_first(cluster), "--size", str(size), workload)


def clusters() -> None:
    with Ensemble("latchd", 3) as cluster:
        bench("three", leader_first(cluster), *USUAL)
        bench("follower", leader_first(cluster).split(",")[1], *USUAL)
    with Ensemble("latchd", 5) as cluster:
        bench("five", leader_first(cluster), *USUAL)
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
            bench("TLS", leader_first(cluster), "--cacert", str(pem), *USUAL)


def crowds() -> None:
    with Ensemble("latchd", 3) as cluster:
        hosts = leader_first(cluster).split(",")
        # The measuring client is on a follower, and the leader dies once all the sessions are open.
        words = command(",".join(hosts[::-1]), "--size", CROWD, "--session-timeout", "30s", "sessions", seconds=35)
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
            assert run.stderr
            print(run.stderr.readline(), end="")
            cluster.kill(cluster.wait_ready())
            lines, complaint = run.communicate()
            if run.returncode:
                sys.exit(complaint)
            report(CROWD, lines)
    with Ensemble("latchd", 3) as cluster:
        bench(CROWD, leader_first(cluster), "--size", CROWD, "expiry", seconds=15)


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {"growth": growth, "sizes": sizes, "clusters": clusters, "crowds": crowds}
    for name in sys.argv[1:] or parts:
        parts[name]()
