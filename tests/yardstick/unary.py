"""lock-solo from Python, on three members: a stock gRPC stub's unary calls on latchd, and kazoo's lock on ZooKeeper.

    $(./setup) unary.py
"""

from __future__ import annotations

import contextlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import grpc
from ensemble import Ensemble
from kazoo.client import KazooClient
from load import HERE, Row, finish, report, start

JVM_WARM, WARM, SECONDS = 12, 2, 4
SESSION_SECONDS = 30


@contextlib.contextmanager
def stub(host: str) -> Iterator[Callable[[], None]]:
    # grpcio-tools generates the stubs as they are imported.
    sys.path.append(str(HERE.parents[1] / "proto"))
    locks, lock_service = grpc.protos_and_services("latchd/v1/lock.proto")
    sessions, session_service = grpc.protos_and_services("latchd/v1/session.proto")
    with grpc.insecure_channel(host, [("grpc.enable_http_proxy", 0)]) as channel:
        lock, session = lock_service.LockStub(channel), session_service.SessionStub(channel)
        metadata = [("latchd-session", session.Open(sessions.SessionRequest(timeout_ms=SESSION_SECONDS * 1000)).key)]

        def cycle() -> None:
            grant = lock.Acquire(locks.AcquireRequest(path="/x"), metadata=metadata)
            session.Release(sessions.ReleaseRequest(hold=grant.hold), metadata=metadata)

        yield cycle


@contextlib.contextmanager
def kazoo(host: str) -> Iterator[Callable[[], None]]:
    client = KazooClient(host, timeout=SESSION_SECONDS)
    client.start()
    lock = client.Lock("/x")

    def cycle() -> None:
        lock.acquire()
        lock.release()

    yield cycle
    client.stop()


def repeat(cycle: Callable[[], None], seconds: float, workload: str = "lock-solo") -> Row:
    times, end = [], time.monotonic() + seconds
    while (began := time.monotonic()) < end:
        cycle()
        times.append((time.monotonic() - began) * 1000)
    percentiles = statistics.quantiles(times, n=100)
    return Row(workload=workload, per_s=1000 / statistics.fmean(times), p50_ms=percentiles[49], p99_ms=percentiles[98])


def measure(kind: str) -> Row:
    with Ensemble(kind, 3) as cluster:
        hosts = cluster.leader_first()
        if kind == "zookeeper":
            finish(start(hosts, "lock-spread", protocol="zookeeper", seconds=JVM_WARM))
        with (kazoo if kind == "zookeeper" else stub)(hosts.split(",")[0]) as cycle:
            repeat(cycle, WARM)
            row = repeat(cycle, SECONDS)
    report(kind, [row])
    return row


if __name__ == "__main__":
    ours, theirs = measure("latchd"), measure("zookeeper")
    # ZooKeeper may sit on a lone client's request until its next ping. That ruins its rate, but not its median.
    by_rate, by_median = ours["per_s"] / theirs["per_s"], theirs["p50_ms"] / ours["p50_ms"]
    print(f"latchd/zookeeper: {by_rate:.2f}x by rate, {by_median:.2f}x by the median cycle")
