"""Stock clients, each a process that is given nothing but what `latchd service xds-bootstrap` prints."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from ensemble import free_ports, latchd
from processes import Dialogue

KINDS = ["python", "go", "java", "envoy"]
PYTHON_CLIENT = [sys.executable, str(Path(__file__).parent / "clients/client.py")]

# Makes so many calls to the service `api`, and counts them by the instance that answered, or by their error.
type Caller = Callable[[int], Counter[str]]


def command(kind: str) -> list[str]:
    built = os.environ["XDS_CLIENTS"]
    java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "--enable-native-access=ALL-UNNAMED"]
    commands = {"go": [f"{built}/go-client"], "java": [*java, "-cp", f"{built}:{built}/jars/*", "Client"]}
    return commands.get(kind, PYTHON_CLIENT)


@contextmanager
def dial(program: list[str], target: str) -> Iterator[Caller]:
    with Dialogue(*program) as client:
        yield lambda count: Counter(client.ask(f"{target} {count}").split())


def listener(port: int) -> dict[str, object]:
    """What a user adds to Envoy's bootstrap, to have a port lead to `api`."""
    filters = "type.googleapis.com/envoy.extensions.filters"
    manager = {
        "@type": f"{filters}.network.http_connection_manager.v3.HttpConnectionManager",
        "stat_prefix": "api",
        "rds": {"route_config_name": "api", "config_source": {"ads": {}}},
        "http_filters": [{"name": "router", "typed_config": {"@type": f"{filters}.http.router.v3.Router"}}],
    }
    address = {"socket_address": {"address": "127.0.0.1", "port_value": port}}
    return {"address": address, "filter_chains": [{"filters": [{"name": "http", "typed_config": manager}]}]}


@contextmanager
def caller(kind: str, folder: Path, *flags: str) -> Iterator[Caller]:
    bootstrap = folder / "bootstrap.json"
    printer = [latchd(), "service", "xds-bootstrap", *flags, *["--envoy"] * (kind == "envoy")]
    bootstrap.write_bytes(subprocess.check_output(printer))
    if kind != "envoy":
        with dial(["env", f"GRPC_XDS_BOOTSTRAP={bootstrap}", *command(kind)], "xds:///api") as call:
            yield call
        return
    envoy = os.environ.get("ENVOY") or shutil.which("envoy") or pytest.skip("there is no Envoy: set ENVOY")
    port = free_ports(10)[-1]
    own = json.dumps({"static_resources": {"listeners": [listener(port)]}})
    quiet = ["--concurrency", "1", "--disable-hot-restart", "--log-level", "warn"]
    with (
        Dialogue(envoy, "-c", str(bootstrap), "--config-yaml", own, *quiet),
        dial(PYTHON_CLIENT, f"127.0.0.1:{port}") as call,
    ):
        yield call
