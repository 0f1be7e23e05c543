"""A cluster with commands and Prometheus running beside it, and a browser."""

from __future__ import annotations

import json
import shutil
import subprocess
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest
from ensemble import Ensemble, free_ports, latchd
from playwright.sync_api import Browser, expect, sync_playwright
from processes import Dialogue, eventually

DEPLOY = Path(__file__).parents[2] / "deploy"


def fetch(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as reply:
        return str(reply.read().decode())


class Stage(ExitStack):
    """Everything that it starts ends with it."""

    def start(self, size: int = 1, settings: str = "") -> None:
        self.cluster = self.enter_context(Ensemble("latchd", size, settings))
        self.address = f"127.0.0.1:{self.cluster.ports[0]}"
        self.url = f"http://{self.address}/"
        self.command = [latchd(), "--server", self.cluster.hosts]

    def run(self, *arguments: str) -> str:
        return subprocess.check_output([*self.command, *arguments], text=True)

    def hold(self, *arguments: str) -> Dialogue:
        """Once it holds, it says its token. It releases when it is told a line."""
        script = 'echo "$LATCHD_TOKEN"; read -r line'
        return self.enter_context(Dialogue(*self.command, *arguments, "--", "sh", "-c", script))

    def prometheus(self) -> Callable[[str], list[dict[str, Any]]]:
        """Runs the config in deploy/ against this cluster, but faster, and gives a way to query it."""
        folder = shutil.copytree(DEPLOY / "prometheus", self.cluster.root / "prometheus")
        config = (folder / "prometheus.yml").read_text().replace("10s", "1s")
        for member, port in enumerate(self.cluster.ports, 1):
            config = config.replace(f"latchd-{member}:2181", f"127.0.0.1:{port}")
        assert ":2181," not in config and ":2181]" not in config, "the config is for three members"
        (folder / "prometheus.yml").write_text(config)
        address = f"127.0.0.1:{free_ports(1)[0]}"
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data", "--log.level=warn"]
        self.enter_context(Dialogue("prometheus", *flags, f"--web.listen-address={address}"))

        def query(expression: str) -> list[dict[str, Any]]:
            reply = fetch(f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}")
            return list(json.loads(reply)["data"]["result"])

        def is_ready() -> bool:
            try:
                return bool(query("1"))
            except OSError:
                return False

        eventually(is_ready)
        return query


@contextmanager
def chromium() -> Iterator[Browser]:
    """It can resolve only site.test, which stands for another site whose name leads to loopback."""
    expect.set_options(timeout=60_000)
    names = "--host-resolver-rules=MAP site.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[names, "--no-proxy-server"])


@pytest.fixture
def stage() -> Iterator[Stage]:
    with Stage() as stage:
        yield stage


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with chromium() as browser:
        yield browser
