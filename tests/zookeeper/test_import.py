"""`latchd import --from` copies a real ZooKeeper whole, or leaves the cluster empty."""

from __future__ import annotations

import json
import subprocess
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager

import pytest
from ensemble import Ensemble, latchd
from kazoo.client import KazooClient
from kazoo.exceptions import NoAuthError, QuotaExceededError
from kazoo.security import make_acl, make_digest_acl, make_digest_acl_credential
from processes import await_introductions, eventually, session
from wire import Connection, Op, acl, buffer, i32, i64, text

SUPER = "super:secret"
AS_SUPER = ["--from-auth", SUPER]
ALICE = make_digest_acl("alice", "wonder", all=True)
CONTAINER, PERSISTENT_WITH_TTL = 4, 5


def logged_in(hosts: str, login: str = SUPER) -> AbstractContextManager[KazooClient]:
    return session(hosts, auth_data=[("digest", login)])


def server(kind: str, size: int = 1) -> Ensemble:
    digest = make_digest_acl_credential(*SUPER.split(":"))
    return Ensemble(kind, size, f"DigestAuthenticationProvider.superDigest={digest}")


@pytest.fixture(scope="module")
def zookeeper() -> Iterator[Ensemble]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-Djute.maxbuffer=8000000")
        with server("zookeeper") as ensemble:
            patch.undo()
            yield ensemble


@pytest.fixture
def source(zookeeper: Ensemble) -> Iterator[KazooClient]:
    with logged_in(zookeeper.hosts) as client:
        yield client
        for parent in ("/", "/zookeeper/quota/"):
            for name in set(client.get_children(parent)) - {"zookeeper"}:
                client.delete(parent + name, recursive=True)


@pytest.fixture
def target() -> Iterator[Ensemble]:
    with server("latchd") as node:
        yield node


def command(zookeeper: Ensemble, target: Ensemble, flags: list[str]) -> list[str]:
    return [latchd(), "import", "--json", "--from", zookeeper.hosts, "--server", target.hosts, "--auth", SUPER, *flags]


def run(zookeeper: Ensemble, target: Ensemble, flags: list[str] = AS_SUPER) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command(zookeeper, target, flags), capture_output=True, text=True, check=False)


def imported(zookeeper: Ensemble, target: Ensemble, flags: list[str] = AS_SUPER) -> dict[str, int | str]:
    done = run(zookeeper, target, flags)
    assert done.returncode == 0, done.stderr
    return dict(json.loads(done.stdout))


def assert_fails_and_leaves_nothing(done: subprocess.CompletedProcess[str], target: Ensemble, says: str) -> None:
    assert (done.returncode, done.stdout) == (1, "") and says in done.stderr, done.stderr
    with logged_in(target.hosts) as copy:
        assert copy.get_children("/") == ["zookeeper"]


def everything(client: KazooClient, path: str = "/") -> dict[str, object]:
    """Each node's data, stat and ACL, but for those that describe the server itself."""
    if path == "/zookeeper/config" or path.endswith("/zookeeper_stats"):
        return {}
    nodes: dict[str, object] = {path: (client.get(path), client.get_acls(path)[0])}
    for name in client.get_children(path):
        nodes |= everything(client, f"{path.rstrip('/')}/{name}")
    return nodes


def test_the_copy_equals_the_source_on_every_member_and_after_a_restart(zookeeper, source) -> None:
    source.set("/", b"root")
    for name, data in {"null": None, "empty": b"", "größe": bytes(range(256)), "large": bytes(1 << 20)}.items():
        source.create(f"/data/{name}", data, makepath=True)
    source.create("/deep" * 200, makepath=True)
    for round_ in range(3):
        source.set("/data/größe", bytes([255, round_]))
        source.delete(source.create("/data/gone-", sequence=True))
    source.create("/private", b"hers")
    others = [make_acl("ip", "10.0.0.0/8", read=True), make_digest_acl("bob", "builder", write=True)]
    source.set_acls("/private", [ALICE, *others])
    source.create("/private/child", acl=[make_acl("world", "anyone", create=True, delete=True)])
    expected = everything(source)

    with server("latchd", 3) as target:
        await_introductions(target)
        with logged_in(target.hosts) as copy:
            appeared = threading.Event()
            copy.exists("/data/null", watch=lambda _: appeared.set())
            done = run(zookeeper, target)
            assert done.stderr.splitlines()[-1] == f"latchd: compared {len(expected)} znodes"
            assert json.loads(done.stdout)["znodes"] == len(expected)
            assert appeared.wait(60)
        for node in range(3):
            target.kill(node)
        for node in range(3):
            target.start(node)
        target.wait_ready()
        for host in target.hosts.split(","):
            with logged_in(host) as copy:
                copy.sync("/")
                assert everything(copy) == expected
                assert b"server.3=" in copy.get("/zookeeper/config")[0]
        with logged_in(target.hosts, "alice:wonder") as alice, logged_in(target.hosts, "eve:x") as eve:
            assert alice.get("/private")[0] == b"hers"
            pytest.raises(NoAuthError, eve.get, "/private")


def test_counters_zxids_and_quotas_go_on_as_if_the_sessions_had_ended(zookeeper, source, target) -> None:
    source.create("/q")
    source.create("/zookeeper/quota/q/zookeeper_limits", b"count=-1,bytes=-1=;countHardLimit=3", makepath=True)
    source.create("/zookeeper/quota/q/zookeeper_stats", b"count=0,bytes=0")
    source.create("/q/kept-", b"abc", sequence=True)
    source.delete(source.create("/q/gone-", sequence=True))
    held = source.create("/q/held-", b"held", sequence=True, ephemeral=True)

    summary = imported(zookeeper, target)
    assert summary["ephemerals_left_out"] == 1
    zxid, source_zxid = int(summary["zxid"]), int(summary["source_zxid"])
    assert zxid >> 32 > source_zxid >> 32 and source_zxid > source.exists(held).czxid
    source.delete(held)
    with logged_in(target.hosts) as copy:
        assert copy.get_children("/q") == ["kept-0000000000"]
        assert copy.exists("/q").cversion == source.exists("/q").cversion
        assert copy.get("/zookeeper/quota/q/zookeeper_stats")[0] == b"count=2,bytes=3"
        for prefix in ("/q/next-", "/top-"):
            path = copy.create(prefix, sequence=True)
            assert path == source.create(prefix, sequence=True)
            assert copy.exists(path).czxid > zxid
        pytest.raises(QuotaExceededError, copy.create, "/q/one-too-many")


def test_containers_and_ttl_nodes_are_copied_as_the_persistent_nodes_that_they_seem(zookeeper, source, target) -> None:
    def create(port: int, op: Op, path: str, rest: bytes) -> None:
        wire = Connection(port)
        wire.send(op, text(path) + buffer(b"kept") + acl([(31, "world", "anyone")]) + rest)
        assert wire.receive()[1] == 0
        wire.drop()

    create(zookeeper.ports[0], Op.CREATE_CONTAINER, "/box", i32(CONTAINER))
    create(zookeeper.ports[0], Op.CREATE_TTL, "/timed", i32(PERSISTENT_WITH_TTL) + i64(3_600_000))
    source.create("/box/content")
    assert [source.exists(path).ephemeralOwner for path in ("/box", "/timed")] == [0, 0]
    imported(zookeeper, target)
    with logged_in(target.hosts) as copy:
        copy.delete("/box/content")
        # A container that is emptied later has had its time when this one goes.
        create(target.ports[0], Op.CREATE_CONTAINER, "/clock", i32(CONTAINER))
        copy.delete(copy.create("/clock/content"))
        eventually(lambda: not copy.exists("/clock"))
        assert [copy.get(path)[0] for path in ("/box", "/timed")] == [b"kept", b"kept"]


def test_a_node_that_cannot_be_copied_stops_the_import_until_it_is_mended(zookeeper, source, target) -> None:
    source.create("/fine", bytes(500_000))
    source.create("/odd", acl=[ALICE])
    assert_fails_and_leaves_nothing(run(zookeeper, target, []), target, "cannot read /odd: its ACL forbids it")
    source.set_acls("/odd", [ALICE, make_acl("world", "anyone", read=True)])
    assert_fails_and_leaves_nothing(run(zookeeper, target, []), target, "cannot read /odd: without ADMIN")
    for size in ((1 << 20) + 1, 5_000_000):
        source.set("/odd", bytes(size))
        assert_fails_and_leaves_nothing(run(zookeeper, target), target, "cannot import /odd: ")
    source.set("/odd", b"small")
    assert imported(zookeeper, target, ["--from-auth", "alice:wonder"])["znodes"] == 5


def test_a_cluster_that_is_not_empty_is_refused(zookeeper, source, target) -> None:
    source.create("/theirs")
    with logged_in(target.hosts) as copy:
        copy.create("/ours")
        assert "needs an empty cluster, and this one has /ours" in run(zookeeper, target).stderr
        assert copy.get_children("/") == ["ours", "zookeeper"]
        copy.delete("/ours")
    assert imported(zookeeper, target, ["--no-verify"])["verified"] is False
    assert "this one has /theirs" in run(zookeeper, target).stderr


def test_a_large_tree_takes_little_memory_and_a_killed_import_can_be_run_again(zookeeper, source) -> None:
    megabytes, wide = 150, 10_000

    def on_each_leaf(operation: str) -> None:
        batch = source.transaction()
        for number in range(wide):
            getattr(batch, operation)(f"/large/0/{number}")
        batch.commit()

    source.create("/large")
    for number in range(megabytes):
        source.create(f"/large/{number}", bytes(1_000_000))
    on_each_leaf("create")
    with server("latchd") as target:
        idle = target.rss_mib(0)
        with subprocess.Popen(command(zookeeper, target, AS_SUPER)) as first:
            eventually(lambda: target.rss_mib(0) > idle + 30)
            first.kill()
        with logged_in(target.hosts) as copy:
            assert copy.get_children("/") == ["zookeeper"]
        # A child's peak starts from its parent's size, so a small parent must start it.
        timed = ["/usr/bin/time", "--format=%M", *command(zookeeper, target, AS_SUPER)]
        done = subprocess.run(timed, capture_output=True, text=True, check=True)
        assert json.loads(done.stdout)["znodes"] == 4 + megabytes + wide
        assert int(done.stderr.split()[-1]) >> 10 < megabytes / 2
    on_each_leaf("delete")
