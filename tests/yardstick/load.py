"""The programs that put load on a cluster, and what they report."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypedDict

from ensemble import latchd

HERE = Path(__file__).parent
JARS = ["zookeeper", "guava", "slf4j-nop", "curator-client", "curator-framework", "curator-recipes", "curator-x-discovery"]
CLASSPATH = ":".join(f"/usr/share/java/{jar}.jar" for jar in JARS)


class Row(TypedDict):
    workload: str
    per_s: float
    p50_ms: float
    p99_ms: float


def tool(name: str) -> str:
    path = HERE / "tools/target/release" / name
    if not path.is_file():
        sys.exit(f"no {name} binary: run `{HERE}/tools/run build`")
    return str(path)


def curator(hosts: str, *workloads: str, warm: float = 0, seconds: float = 0) -> list[Row]:
    with tempfile.TemporaryDirectory() as classes:
        subprocess.run(["javac", "-nowarn", "-cp", CLASSPATH, "-d", classes, HERE / "CuratorLoad.java"], check=True)
        java = ["java", "-XX:+UseParallelGC", "-cp", f"{classes}:{CLASSPATH}", "CuratorLoad"]
        return finish(subprocess.Popen([*java, hosts, str(warm), str(seconds), *workloads], stdout=subprocess.PIPE))


def start(
    hosts: str, *words: str, protocol: str = "grpc", warm: float = 0.5, seconds: float = 2, stderr: int | None = None
) -> subprocess.Popen[bytes]:
    """Start `latchd bench`, or its like for etcd."""
    program = [tool("etcd-bench")] if protocol == "etcd" else [latchd(), "bench", "--json", "--protocol", protocol]
    flags = ["--server", hosts, "--warm", f"{warm * 1000:.0f}ms", "--duration", f"{seconds * 1000:.0f}ms"]
    return subprocess.Popen([*program, *flags, *words], stdout=subprocess.PIPE, stderr=stderr)


def finish(run: subprocess.Popen[bytes]) -> list[Row]:
    lines, complaint = run.communicate()
    if run.returncode:
        sys.exit(complaint.decode() if complaint else f"the load ended with status {run.returncode}")
    return [json.loads(line) for line in lines.splitlines()]


def report(label: object, rows: list[Row]) -> None:
    for row in rows:
        times = f"p50 {row['p50_ms']:8.2f} ms  p99 {row['p99_ms']:8.2f} ms"
        print(f"{label!s:14} {row['workload']:15} {row['per_s']:9.0f}/s  {times}", flush=True)


def bench(label: object, hosts: str, *words: str, warm: float = 0.5, seconds: float = 2) -> list[Row]:
    """Run workloads over gRPC, and print the results."""
    rows = finish(start(hosts, *words, warm=warm, seconds=seconds))
    report(label, rows)
    return rows
