"""Child processes and sessions that a test talks to, and waiting for them."""

from __future__ import annotations

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from ensemble import Ensemble, latchd
from kazoo.client import KazooClient


class Dialogue:
    def __init__(self, *command: str) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.communicate()

    def say(self, line: str) -> None:
        print(line, file=self.process.stdin, flush=True)

    def hear(self) -> str:
        assert self.process.stdout
        return str(self.process.stdout.readline()).rstrip("\n")

    def ask(self, line: str) -> str:
        self.say(line)
        return self.hear()


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"{condition} never held"
        time.sleep(0.02)


@contextmanager
def session(hosts: str, **options: Any) -> Iterator[KazooClient]:
    client = KazooClient(hosts, timeout=40, **options)
    client.start(timeout=60)
    try:
        yield client
    finally:
        client.stop()
        client.close()


def await_introductions(cluster: Ensemble) -> None:
    """Just after a cluster forms, its members publish their addresses. Waits until each has them all."""

    def knows_all(host: str) -> bool:
        status = json.loads(subprocess.check_output([latchd(), "cluster", "status", "--json", "--server", host]))
        with session(host) as client:
            is_published = bool(client.get("/zookeeper/config")[0])
        return is_published and all(member["client_address"] for member in status["members"])

    eventually(lambda: all(map(knows_all, cluster.hosts.split(","))))
