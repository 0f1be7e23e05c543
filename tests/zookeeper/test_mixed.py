"""Curator and latchd's own recipes exclude and see each other on the same paths."""

from __future__ import annotations

import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest
from ensemble import Ensemble, latchd
from kazoo.client import KazooClient
from kazoo.exceptions import BadArgumentsError
from processes import Dialogue, eventually, session

# Says that it runs, and ends when it is given a line.
HOLD = ["--", "sh", "-c", "echo running; read line"]


@pytest.fixture(autouse=True)
def server(cluster: Ensemble, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("LATCHD_SERVER", cluster.hosts)


@pytest.fixture
def curator(cluster: Ensemble, java: list[str]) -> Iterator[Dialogue]:
    with Dialogue(*java, "Actor", cluster.hosts) as actor:
        yield actor


@pytest.fixture
def tree(cluster: Ensemble) -> Iterator[KazooClient]:
    with session(cluster.hosts) as client:
        yield client


def await_claims(tree: KazooClient, path: str, length: int) -> None:
    # Its member may still show an earlier wait queue of that length.
    tree.sync("/")
    eventually(lambda: (stat := tree.exists(path)) and stat.numChildren == length)


def output(*words: str) -> str:
    return subprocess.check_output([latchd(), *words], text=True)


def test_a_mutex_and_latchd_lock_take_turns_in_arrival_order(curator: Dialogue, tree: KazooClient) -> None:
    def is_refused() -> bool:
        return subprocess.call([latchd(), "lock", "/mixed", "--wait", "200ms", "--", "true"]) == 75

    assert curator.ask("acquire /mixed") == "ok"
    assert is_refused()
    await_claims(tree, "/mixed", 1)
    with Dialogue(latchd(), "lock", "/mixed", *HOLD) as second:
        await_claims(tree, "/mixed", 2)
        assert curator.ask("release") == "ok"
        assert second.hear() == "running"
        # Curator makes this node only once it has the lock, being asked only then.
        curator.say("acquire /mixed")
        curator.say("acquire /proof-of-entry")
        await_claims(tree, "/mixed", 2)
        with Dialogue(latchd(), "lock", "/mixed", *HOLD):
            await_claims(tree, "/mixed", 3)
            assert is_refused()
            assert not tree.exists("/proof-of-entry")
            second.say("done")
            # The fourth never releases, so this returns only if Curator went before it.
            assert [curator.hear(), curator.hear()] == ["ok", "ok"]


def test_a_latch_and_latchd_elect_agree_on_the_leader(curator: Dialogue, tree: KazooClient) -> None:
    with Dialogue(latchd(), "elect", "/boss", "--id", "rust", *HOLD) as first:
        assert first.hear() == "running"
        assert curator.ask("stand /boss java") == "ok"
        await_claims(tree, "/boss", 2)
        assert curator.ask("leader") == "rust false"
        first.say("done")
        assert curator.ask("await-leadership") == "ok"
    with Dialogue(latchd(), "elect", "/boss", "--id", "rust", "--", latchd(), "ls", "/boss") as third:
        await_claims(tree, "/boss", 2)
        assert curator.ask("leader") == "java true"
        assert curator.ask("resign") == "ok"
        assert len(third.process.communicate()[0].split()) == 1, "it ran while Curator still stood"


def test_service_discovery_and_latchd_service_see_each_other(curator: Dialogue) -> None:
    assert curator.ask("register web 8080 own") == "ok"
    with Dialogue(latchd(), "service", "register", "web", "127.0.0.1:9090", *HOLD) as provider:
        assert provider.hear() == "running"
        assert sorted(output("service", "list", "web").split()) == ["127.0.0.1:8080", "127.0.0.1:9090"]
        assert curator.ask("instances web") == "[127.0.0.1:8080, 127.0.0.1:9090]"
        provider.say("done")
        eventually(lambda: curator.ask("instances web") == "[127.0.0.1:8080]")


def test_curators_providers_pass_over_an_unhealthy_instance(curator: Dialogue, tmp_path: Path) -> None:
    cure = tmp_path / "cure"
    check = ["--check", f"cmd:test -e {cure}", "--check-interval", "100ms"]
    with Dialogue(latchd(), "service", "register", "checked", "127.0.0.1:9090", *check, *HOLD) as provider:
        assert provider.hear() == "running"
        assert curator.ask("provided checked") == "[]"
        cure.touch()
        eventually(lambda: curator.ask("provided checked") == "[9090]")
        cure.unlink()
        eventually(lambda: curator.ask("provided checked") == "[]")


def test_a_drain_binds_an_instance_that_curator_registers_again(curator: Dialogue, tree: KazooClient) -> None:
    output("service", "register", "again", "127.0.0.1:1", "--persistent")
    assert curator.ask("register again 8080 own") == "ok"
    output("service", "drain", "again", "own")
    tree.delete("/services/again/own")
    assert curator.ask("register again 8080 own") == "ok"
    assert curator.ask("provided again") == "[1]"
    output("service", "drain", "again", "own", "--undo")
    eventually(lambda: curator.ask("provided again") == "[1, 8080]")


def test_a_zookeeper_watcher_sees_a_published_config(curator: Dialogue, tree: KazooClient) -> None:
    assert curator.ask("watch /config/flags") == "ok"
    output("config", "publish", "flags", "dark-mode")
    assert curator.ask("await-change /config/flags") == "dark-mode"
    output("config", "publish", "flags", "mistake")
    output("config", "rollback", "flags", "1")
    tree.sync("/")
    assert tree.get("/config/flags")[0] == b"dark-mode"
    tree.set("/config/flags", b"from-zookeeper")
    assert output("config", "get", "flags").strip() == "from-zookeeper"


def status(*words: str) -> int:
    return subprocess.call([latchd(), *words])


def try_lock(path: str, *kind: str) -> int:
    return status("lock", path, *kind, "--wait", "0s", "--", "true")


def test_readers_share_and_writers_exclude(curator: Dialogue, tree: KazooClient) -> None:
    assert curator.ask("read /rw") == "ok"
    assert [try_lock("/rw", "--shared"), try_lock("/rw", "--exclusive"), try_lock("/rw")] == [0, 75, 1]
    with Dialogue(latchd(), "lock", "/rw", "--exclusive", *HOLD) as writer:
        await_claims(tree, "/rw", 2)
        assert curator.ask("release") == "ok"
        assert writer.hear() == "running"
        curator.say("write /rw")
        curator.say("set-barrier /rw-entered")
        await_claims(tree, "/rw", 2)
        assert try_lock("/rw", "--shared") == 75
        assert not tree.exists("/rw-entered")
        writer.say("done")
        assert [curator.hear(), curator.hear()] == ["ok", "ok"]
    assert try_lock("/rw", "--shared") == 75


def test_a_semaphore_has_one_limit_for_both(curator: Dialogue, tree: KazooClient) -> None:
    three = ("--permits", "3")
    assert curator.ask("lease /pool 3 2") == "ok"
    assert [try_lock("/pool", *three), try_lock("/pool", *three, "--take", "2"), try_lock("/pool")] == [0, 75, 1]
    with Dialogue(latchd(), "lock", "/pool", *three, "--take", "3", *HOLD) as whole:
        await_claims(tree, "/pool/locks", 1)
        assert curator.ask("return") == "ok"
        assert whole.hear() == "running"
        curator.say("lease /pool 3 1")
        curator.say("set-barrier /pool-entered")
        await_claims(tree, "/pool/leases", 4)
        with Dialogue(latchd(), "lock", "/pool", *three, *HOLD) as behind:
            await_claims(tree, "/pool/locks", 2)
            assert not tree.exists("/pool-entered")
            whole.say("done")
            assert [curator.hear(), curator.hear(), behind.hear()] == ["ok", "ok", "running"]


def test_either_sets_a_barrier_and_either_removes_it(curator: Dialogue) -> None:
    output("barrier", "set", "/gate")
    assert curator.ask("pass-barrier /gate 100") == "false"
    curator.say("pass-barrier /gate 200000")
    output("barrier", "remove", "/gate")
    assert curator.hear() == "true"
    assert curator.ask("set-barrier /gate") == "ok"
    assert status("barrier", "wait", "/gate", "--wait", "100ms") == 75
    with Dialogue(latchd(), "barrier", "wait", "/gate") as waiter:
        assert curator.ask("remove-barrier /gate") == "ok"
        assert waiter.process.wait() == 0


@pytest.mark.parametrize("curator_is_last", [False, True])
def test_a_double_barrier_counts_both(curator: Dialogue, tree: KazooClient, curator_is_last: bool) -> None:
    path = f"/round-{curator_is_last}"
    assert status("barrier", "enter", path, "--size", "2", "--wait", "100ms", "--", "true") == 75
    # The one that timed out counts no more.
    if not curator_is_last:
        curator.say(f"enter {path} 2")
        await_claims(tree, path, 1)
    with Dialogue(latchd(), "barrier", "enter", path, "--size", "2", *HOLD) as member:
        if curator_is_last:
            await_claims(tree, path, 1)
            curator.say(f"enter {path} 2")
        assert [curator.hear(), member.hear()] == ["ok", "running"]
        member.say("done")
        await_claims(tree, path, 2)
        assert member.process.poll() is None, "it left before Curator did"
        assert curator.ask("leave") == "ok"
        assert member.process.wait() == 0


def test_a_counter_has_both_adds(curator: Dialogue) -> None:
    assert output("counter", "add", "/sum", "-5") == "-5\n"
    assert curator.ask("add /sum 300") == "295"
    assert output("counter", "add", "/sum") == "296\n"


def test_each_takes_what_the_other_queued(curator: Dialogue) -> None:
    with Dialogue(latchd(), "queue", "take", "/jobs") as consumer:
        eventually(lambda: "1 consumers" in output("queue", "count", "/jobs"))
        assert curator.ask("offer /jobs from-java") == "ok"
        assert consumer.hear() == "from-java"
        assert consumer.process.wait() == 0
    output("queue", "put", "/jobs", "second")
    output("queue", "put", "/jobs", "first", "--priority", "1")
    output("queue", "put", "/jobs", "third", "--delay", "100ms")
    assert [curator.ask("take /jobs") for _ in range(3)] == ["first", "second", "third"]


def test_each_can_ask_the_other_to_let_go(curator: Dialogue) -> None:
    assert curator.ask("acquire-revocably /lent") == "ok"
    output("locks", "ask", "/lent")
    assert [curator.ask("await-revocation"), curator.ask("release")] == ["ok", "ok"]
    with Dialogue(latchd(), "lock", "/lent", "--yield", *HOLD) as holder:
        assert holder.hear() == "running"
        assert curator.ask("revoke /lent/" + output("ls", "/lent").strip()) == "ok"
        assert holder.process.wait() == 143


def test_an_item_that_kazoo_has_locked_returns_only_when_its_session_ends(cluster: Ensemble, tree: KazooClient) -> None:
    queue = tree.LockingQueue("/locking")
    queue.put(b"job")
    with session(cluster.hosts) as consumer:
        assert consumer.LockingQueue("/locking").get() == b"job"
        assert queue.get(timeout=0.2) is None
    assert queue.get() == b"job" and queue.consume()


@pytest.mark.parametrize("kind", [(), ("--shared",), ("--exclusive",), ("--permits", "2")])
def test_kazoo_is_refused_where_it_would_pass_over_a_holder(tree: KazooClient, kind: tuple[str, ...]) -> None:
    path = "/blind" + "".join(kind)
    # kazoo's Semaphore cannot read the null data that a recipe would give it.
    tree.create(path)
    with Dialogue(latchd(), "lock", path, *kind, *HOLD) as holder:
        assert holder.hear() == "running"
        for lock in tree.Lock(path), tree.WriteLock(path), tree.ReadLock(path), tree.Semaphore(path, max_leases=9):
            with pytest.raises(BadArgumentsError):
                lock.acquire(timeout=5)
        with pytest.raises(BadArgumentsError):
            tree.Election(path).run(lambda: pytest.fail("it leads"))
        holder.say("done")
        assert holder.process.wait() == 0
    with tree.Lock(path):
        assert try_lock(path, *kind) == (1 if kind else 75)


def test_latchd_is_refused_where_kazoo_holds_without_a_claim(tree: KazooClient) -> None:
    lock = tree.Lock("/lasting")
    lock.acquire(ephemeral=False)
    assert try_lock("/lasting") == 1
    lock.release()
    assert try_lock("/lasting") == 0
    with tree.Semaphore("/leased", max_leases=1):
        assert [try_lock("/leased"), try_lock("/leased", "--permits", "1")] == [1, 1]


def test_curator_is_refused_where_it_would_pass_over_another_kind(tree: KazooClient) -> None:
    with Dialogue(latchd(), "elect", "/led", "--id", "rust", *HOLD) as leader:
        assert leader.hear() == "running"
        for marker in "lock-", "__WRIT__":
            with pytest.raises(BadArgumentsError):
                tree.create(f"/led/_c_{uuid.uuid4()}-{marker}", ephemeral=True, sequence=True)
        # go-zookeeper and ZooKeeper's own recipe count every sibling.
        for prefix in f"_c_{uuid.uuid4().hex}-lock-", "x-1234-":
            tree.create(f"/led/{prefix}", ephemeral=True, sequence=True)
