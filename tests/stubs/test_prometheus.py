"""A real Prometheus scrapes a node that gRPC clients have used."""

from __future__ import annotations

import http.client
import json
import subprocess
from pathlib import Path
from urllib.parse import quote

from ensemble import Ensemble, free_ports, latchd
from processes import Dialogue, eventually

TRAFFIC = [
    "lock /once -- true", "elect /leader --id a -- true", "config publish flags on", "get /config/flags",
    "service register api 127.0.0.1:1 --persistent", "service pick api",
]  # fmt: skip
EXPECTED = {
    "up": 1,
    "latchd_sessions": 1,
    "latchd_service_instances": 1,
    'latchd_lock_holders{recipe="lock"}': 1,
    'latchd_lock_wait_seconds_count{recipe="lock"}': 2,
    'latchd_request_duration_seconds_count{door="grpc",method="Config/Publish"}': 1,
}


def get(address: str, path: str) -> bytes:
    connection = http.client.HTTPConnection(address)
    connection.request("GET", path)
    return connection.getresponse().read()


def query(address: str, expression: str) -> list[float]:
    try:
        answer = json.loads(get(address, f"/api/v1/query?query={quote(expression)}"))
    except (ConnectionRefusedError, json.JSONDecodeError):
        return []
    return [float(series["value"][1]) for series in answer["data"]["result"]]


def test_prometheus_scrapes_what_the_clients_did(tmp_path: Path, monkeypatch) -> None:
    with Ensemble("latchd", 1) as node:
        monkeypatch.setenv("LATCHD_SERVER", node.hosts)
        for command in TRAFFIC:
            subprocess.run([latchd(), *command.split()], check=True)
        with Dialogue(latchd(), "lock", "/held", "--", "sh", "-c", "echo held; read line") as holder:
            assert holder.hear() == "held"
            subprocess.run(["promtool", "check", "metrics"], input=get(node.hosts, "/metrics"), check=True)
            job = {"job_name": "latchd", "scrape_interval": "1s", "static_configs": [{"targets": [node.hosts]}]}
            (tmp_path / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
            address = f"127.0.0.1:{free_ports(4)[-1]}"
            flags = [f"--config.file={tmp_path}/config.yml", f"--storage.tsdb.path={tmp_path}/data"]
            with Dialogue("prometheus", *flags, f"--web.listen-address={address}"):
                eventually(lambda: all(query(address, name) == [value] for name, value in EXPECTED.items()))
