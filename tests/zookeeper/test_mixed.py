"""Curator and latchd's own recipes exclude and see each other on the same paths."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator

import pytest
from ensemble import Ensemble, latchd
from kazoo.client import KazooClient
from processes import Dialogue, eventually

# Says that it runs, and ends when it is given a line.
HOLD = ["--", "sh", "-c", "echo running; read line"]


@pytest.fixture
def curator(cluster: Ensemble, java: list[str], monkeypatch: pytest.MonkeyPatch) -> Iterator[Dialogue]:
    monkeypatch.setenv("LATCHD_SERVER", cluster.hosts)
    with Dialogue(*java, "Actor", cluster.hosts) as actor:
        yield actor


@pytest.fixture
def tree(cluster: Ensemble) -> Iterator[KazooClient]:
    client = KazooClient(cluster.hosts)
    client.start()
    yield client
    client.stop()
    client.close()


def await_line(tree: KazooClient, path: str, length: int) -> None:
    eventually(lambda: tree.exists(path) and len(tree.get_children(path)) == length)


def output(*words: str) -> str:
    return subprocess.check_output([latchd(), *words], text=True)


def test_a_mutex_and_latchd_lock_take_turns_in_arrival_order(curator: Dialogue, tree: KazooClient) -> None:
    def is_refused() -> bool:
        return subprocess.call([latchd(), "lock", "/mixed", "--wait", "200ms", "--", "true"]) == 75

    assert curator.ask("acquire /mixed") == "ok"
    assert is_refused()
    await_line(tree, "/mixed", 1)
    with Dialogue(latchd(), "lock", "/mixed", *HOLD) as second:
        await_line(tree, "/mixed", 2)
        assert curator.ask("release") == "ok"
        assert second.hear() == "running"
        # Curator makes this node only once it has the lock, being asked only then.
        curator.say("acquire /mixed")
        curator.say("acquire /proof-of-entry")
        await_line(tree, "/mixed", 2)
        with Dialogue(latchd(), "lock", "/mixed", *HOLD):
            await_line(tree, "/mixed", 3)
            assert is_refused()
            assert not tree.exists("/proof-of-entry")
            second.say("done")
            # The fourth never releases, so this returns only if Curator went before it.
            assert [curator.hear(), curator.hear()] == ["ok", "ok"]


def test_a_latch_and_latchd_elect_agree_on_the_leader(curator: Dialogue, tree: KazooClient) -> None:
    with Dialogue(latchd(), "elect", "/boss", "--id", "rust", *HOLD) as first:
        assert first.hear() == "running"
        assert curator.ask("stand /boss java") == "ok"
        await_line(tree, "/boss", 2)
        assert curator.ask("leader") == "rust false"
        first.say("done")
        assert curator.ask("await-leadership") == "ok"
    with Dialogue(latchd(), "elect", "/boss", "--id", "rust", "--", latchd(), "ls", "/boss") as third:
        await_line(tree, "/boss", 2)
        assert curator.ask("leader") == "java true"
        assert curator.ask("resign") == "ok"
        assert len(third.process.communicate()[0].split()) == 1, "it ran while Curator still stood"


def test_service_discovery_and_latchd_service_see_each_other(curator: Dialogue) -> None:
    assert curator.ask("register web 8080") == "ok"
    with Dialogue(latchd(), "service", "register", "web", "127.0.0.1:9090", *HOLD) as provider:
        assert provider.hear() == "running"
        assert sorted(output("service", "list", "web").split()) == ["127.0.0.1:8080", "127.0.0.1:9090"]
        eventually(lambda: curator.ask("instances web") == "[127.0.0.1:8080, 127.0.0.1:9090]")
        provider.say("done")
        eventually(lambda: curator.ask("instances web") == "[127.0.0.1:8080]")


def test_a_zookeeper_watcher_sees_a_published_config(curator: Dialogue, tree: KazooClient) -> None:
    assert curator.ask("watch /config/flags") == "ok"
    output("config", "publish", "flags", "dark-mode")
    assert curator.ask("await-change /config/flags") == "dark-mode"
    tree.set("/config/flags", b"from-zookeeper")
    assert output("config", "get", "flags").strip() == "from-zookeeper"
