"""Where the calls of stock clients go."""

import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import certificates
import grpc
import pytest
from callers import KINDS, Caller, caller
from ensemble import Ensemble, http, latchd
from google.protobuf.wrappers_pb2 import StringValue
from processes import Dialogue, eventually

pytestmark = pytest.mark.parametrize("kind", KINDS)
NOBODY = "UNAVAILABLE"


class Instances:
    """gRPC servers that answer with their names."""

    def __init__(self) -> None:
        self.servers: dict[str, grpc.Server] = {}

    def start(self, name: str) -> str:
        reply = StringValue(value=name).SerializeToString()
        method: grpc.RpcMethodHandler[bytes, bytes] = grpc.unary_unary_rpc_method_handler(lambda *_: reply)
        handler = grpc.method_handlers_generic_handler("test.Backend", {"Name": method})
        server = self.servers[name] = grpc.server(ThreadPoolExecutor(1), [handler])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        return f"127.0.0.1:{port}"

    def register(self, name: str, flags: str = "") -> None:
        run(f"service register api {self.start(name)} --id {name} --persistent {flags}")


@pytest.fixture
def instances(monkeypatch: pytest.MonkeyPatch) -> Iterator[Instances]:
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    instances = Instances()
    yield instances
    for server in instances.servers.values():
        server.stop(0)


def run(words: str) -> None:
    subprocess.run([latchd(), *words.split()], check=True, stdout=subprocess.DEVNULL)


def reaches(call: Caller, *names: str) -> None:
    """Waits until calls go to all of these, and to no others."""
    eventually(lambda: set(call(100)) == set(names))


def metric(port: int, name: str) -> float:
    lines = http(port, "/metrics", timeout=60).splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"latchd_xds_{name}"))


def test_calls_follow_weights_zones_health_and_drains(
    kind: str, instances: Instances, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    with Ensemble("latchd", 1) as node:
        monkeypatch.setenv("LATCHD_SERVER", node.hosts)
        with caller(kind, tmp_path, "--zone", "a") as call:
            reaches(call, NOBODY)
            instances.register("light", "--meta zone=b")
            instances.register("heavy", "--meta zone=b --weight 3")
            # Neither may spoil the others.
            run("service register api nowhere.invalid:80 --persistent")
            run("service register other 127.0.0.1:1 --persistent")
            reaches(call, "light", "heavy")
            # 5.8 standard deviations, for the clients that choose at random.
            assert 250 < call(400)["heavy"] < 350

            sign = tmp_path / "healthy"
            check = ["--zone=a", f"--check=cmd:test -e {sign}", "--check-interval=100ms"]
            address = instances.start("checked")
            with Dialogue(latchd(), "service", "register", "api", address, *check) as provider:
                provider.hear()
                assert set(call(100)) == {"light", "heavy"}
                sign.touch()
                reaches(call, "checked")
                sign.unlink()
                reaches(call, "light", "heavy")

            instances.register("near", "--meta zone=a")
            reaches(call, "near")
            run("service drain api near")
            reaches(call, "light", "heavy")
            run("service drain api heavy")
            reaches(call, "light")
            run("service drain api near --undo")
            reaches(call, "near")
            if kind != "envoy":
                # gRPC does not wait to be told that its zone cannot be reached.
                instances.servers["near"].stop(0)
                reaches(call, "light")
            run("service deregister api near")
            run("service deregister api light")
            reaches(call, NOBODY)
            assert metric(node.ports[0], "rejections_total") == 0


def test_tls_and_a_login_give_what_acls_allow(
    kind: str, instances: Instances, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    certificates.write(tmp_path, "IP:127.0.0.1")
    settings = f"""
        ssl.keyStore.location={tmp_path}/server.pem
        ssl.keyStore.keyLocation={tmp_path}/server.key
        ssl.trustStore.location={tmp_path}/ca.pem
        ssl.clientAuth=want
        latchd.adminPassword=root
        latchd.requireAuth=true
        latchd.users=app:secret"""
    allowed = ["open", "by-login", "by-certificate"]
    if kind == "java":
        # It ignores the bootstrap's files: it trusts whom the JVM does, and shows no certificate.
        allowed.remove("by-certificate")
        store = tmp_path / "trusted.p12"
        keytool = ["keytool", "-importcert", "-noprompt", "-file", "ca.pem", "-keystore", store.name]
        subprocess.run([*keytool, "-storepass", "public"], cwd=tmp_path, check=True)
        options = f"-Djavax.net.ssl.trustStore={store} -Djavax.net.ssl.trustStorePassword=public"
        monkeypatch.setenv("JDK_JAVA_OPTIONS", options)
    with Ensemble("latchd", 1, settings) as node:
        monkeypatch.setenv("LATCHD_SERVER", node.hosts)
        monkeypatch.setenv("LATCHD_AUTH", "super:root")
        instances.register("open")
        instances.register("by-certificate", "--acl x509:CN=client:r")
        instances.register("by-login", "--acl auth::r --auth app:secret")
        instances.register("hidden", "--acl auth::r")
        tls = [f"--cacert={tmp_path}/ca.pem", f"--cert={tmp_path}/client.pem", f"--key={tmp_path}/client.key"]
        with caller(kind, tmp_path, *tls, "--auth=app:secret") as call:
            reaches(call, *allowed)
            run("set-acl /services/api auth::rwcda")
            reaches(call, NOBODY)
            run("set-acl /services/api world:anyone:r")
            reaches(call, *allowed)


def test_endpoints_are_kept_without_a_quorum(
    kind: str, instances: Instances, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("LATCHD_ELECTION_TIMEOUT", "500ms")
    with Ensemble("latchd", 3) as cluster:
        monkeypatch.setenv("LATCHD_SERVER", cluster.hosts)
        instances.register("old")
        cluster.kill(0)
        with caller(kind, tmp_path) as call:
            # The first server of its bootstrap is down.
            reaches(call, "old")
            (serving,) = [node for node in (1, 2) if metric(cluster.ports[node], "streams")]
            cluster.kill(3 - serving)

            def is_cut_off() -> bool:
                assert call(10) == {"old": 10}
                return metric(cluster.ports[serving], "streams") == 0

            eventually(is_cut_off)
            assert call(100) == {"old": 100}
            cluster.kill(serving)
            assert call(100) == {"old": 100}

            for node in range(3):
                cluster.start(node)
            cluster.wait_ready()
            instances.register("new")

            def has_both() -> bool:
                answers = set(call(100))
                assert answers <= {"old", "new"}
                return len(answers) == 2

            eventually(has_both)
