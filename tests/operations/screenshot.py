"""Saves pictures of a busy dashboard, for docs/dashboard.png.

PYTHONPATH=tests/yardstick:tests/zookeeper python tests/operations/screenshot.py FOLDER
"""

from __future__ import annotations

import math
import sys
import time
from typing import Literal

from processes import session
from stage import Stage, chromium

VIEWS = ["overview", "locks", "leaders", "services", "configs", "sessions", "tree?name=/services/api"]


def populate(stage: Stage) -> None:
    for path, claims in [("/jobs/billing", 3), ("/jobs/reindex", 1), ("/shards/17", 2)]:
        for number in range(claims):
            stage.hold("lock", path, f"--label=worker-{number + 1}")
    for kind in [["/reports", "--shared"], ["/uploads", "--permits=2"]] * 2:
        stage.hold("lock", *kind)
    for number in range(1, 4):
        stage.hold("elect", "/schedulers", "--id", f"scheduler-{number}")
        details = [f"--weight={number}", f"--meta=zone=east-{number}"]
        stage.run("service", "register", "api", f"192.0.2.{number}:8080", "--persistent", *details)
        stage.run("config", "publish", "api/database", f"host = db\npool = {number * 8}\ntimeout = 5s\n")
        stage.run("config", "publish", "flags", f"rollout = {number}0%\n")
    for _ in range(5):
        stage.hold("service", "pick", "api")


def work(stage: Stage, seconds: int) -> None:
    client = stage.enter_context(session(stage.address))
    client.create("/counter")
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        client.set("/counter", b"1")
        for _ in range(round(7 + 2 * math.sin(elapsed / 9) + math.sin(elapsed / 2.3))):
            client.get("/counter")
        time.sleep(0.03)


if __name__ == "__main__":
    with Stage() as stage, chromium() as browser:
        stage.start(3)
        populate(stage)
        schemes: list[Literal["light", "dark"]] = ["light", "dark"]
        pages = [browser.new_page(color_scheme=scheme, viewport={"width": 1240, "height": 680}) for scheme in schemes]
        work(stage, 50)
        for view in VIEWS:
            for scheme, page in zip(schemes, pages):
                page.goto(f"{stage.url}#{view}")
                page.wait_for_selector("#view section")
                page.wait_for_selector("#standing .live")
                page.screenshot(path=f"{sys.argv[1]}/{view.split('?')[0]}-{scheme}.png", full_page=True)
