"""Lock cycles through one Python client: `load LIBRARY`. sdk_race.py describes its input and output."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial
from importlib import import_module
from typing import Any

# Makes a task's lock from its path, and gives what the task calls for each hold.
type Session = Callable[[str], Callable[[], AbstractContextManager[Any]]]


def latchd(host: str, opened: ExitStack) -> Session:
    client = opened.enter_context(import_module("latchd").connect(host, session_timeout=30, only_given_servers=True))
    return lambda path: partial(client.lock, path)


def kazoo(host: str, opened: ExitStack) -> Session:
    client = opened.enter_context(closing(import_module("kazoo.client").KazooClient(host, timeout=30)))
    client.start()
    opened.callback(client.stop)
    return lambda path: partial(lambda lock: lock, client.Lock(path))


def pyetcd(host: str, opened: ExitStack) -> Session:
    # gRPC would otherwise put all sessions on one connection.
    options = [("grpc.use_local_subchannel_pool", 1)]
    client = opened.enter_context(import_module("pyetcd").client(*host.split(":"), grpc_options=options))
    client.status()

    def hold(lock: Any) -> ExitStack:
        # Its own `with` gives up after 10 s, and enters anyway.
        lock.acquire(timeout=None)
        held = ExitStack()
        held.callback(lock.release)
        return held

    # It leaves a lease behind at each try. They outlast the race, so that their expiry slows no later run.
    return lambda path: partial(hold, client.lock(path, ttl=86_400))


def measure(sessions: list[Session], root: str, tasks: int, locks: int, warm: float, seconds: float) -> float:
    inside = [threading.Lock() for _ in range(locks)]
    start = time.monotonic() + warm
    end = start + seconds

    def task(number: int) -> int:
        hold, mark = sessions[number % len(sessions)](f"{root}/{number % locks}"), inside[number % locks]
        counted, first, now = 0, True, 0.0
        while now < end:
            with hold():
                if not mark.acquire(blocking=False):
                    raise AssertionError("two holders of one lock")
                if first:
                    time.sleep(0.001)
                mark.release()
            first, now = False, time.monotonic()
            counted += start <= now < end
        return counted

    def task_or_exit(number: int) -> int:
        try:
            return task(number)
        except Exception:  # noqa: BLE001
            # The other tasks may be waiting for this one's lock.
            traceback.print_exc()
            os._exit(1)

    with ThreadPoolExecutor(tasks) as threads:
        return sum(threads.map(task_or_exit, range(tasks))) / seconds


def main() -> None:
    connect = {"latchd": latchd, "kazoo": kazoo, "pyetcd": pyetcd}[sys.argv[1]]
    for line in sys.stdin:
        hosts, root, tasks, locks, warm, seconds = line.split()
        with ExitStack() as opened:
            sessions = [connect(host, opened) for host in hosts.split(",")]
            rate = measure(sessions, root, int(tasks), int(locks), float(warm), float(seconds))
        print(rate, flush=True)


if __name__ == "__main__":
    main()
