"""The examples work, with each other and with the Rust client."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from ensemble import Ensemble, latchd
from processes import Dialogue, eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
FOR_EVER = "1000"
each_language = pytest.mark.parametrize("language", ["python", "node"])


@pytest.fixture
def node(monkeypatch: pytest.MonkeyPatch) -> Iterator[Ensemble]:
    with Ensemble("latchd", 1) as ensemble:
        monkeypatch.setenv("LATCHD_SERVER", ensemble.hosts)
        yield ensemble


def example(language: str, name: str, node: Ensemble, *arguments: str) -> Dialogue:
    program, suffix = {"python": (sys.executable, "py"), "node": ("node", "js")}[language]
    return Dialogue(program, str(EXAMPLES / language / f"{name}.{suffix}"), node.hosts, *arguments)


def cli(*words: str) -> list[str]:
    return subprocess.check_output([latchd(), *words], text=True).split()


def token(holder: Dialogue) -> int:
    return int(holder.hear().removeprefix("holding with token "))


@each_language
def test_a_stub_waits_for_the_rust_client_and_then_releases(language, node) -> None:
    with Dialogue(latchd(), "lock", "/l", "--", "sh", "-c", "echo $LATCHD_TOKEN; read line") as rust:
        first = token(rust)
        with example(language, "lock", node, "/l", "0") as stub:
            eventually(lambda: len(cli("ls", "/l")) == 2)
            assert stub.process.poll() is None
            rust.say("done")
            assert token(stub) > first
            assert stub.hear() == "released"
            cli("lock", "/l", "--wait", "0s", "--", "true")
            assert stub.process.wait() == 0


@each_language
def test_a_stub_keeps_the_rust_client_out_and_hears_of_its_loss(language, node) -> None:
    with example(language, "lock", node, "/l", FOR_EVER) as stub:
        cli("create", "/fenced", "--fence", f"/l:{token(stub)}")
        assert subprocess.call([latchd(), "lock", "/l", "--wait", "200ms", "--", "true"]) == 75
        cli("delete", "-R", "/l")
        heard = stub.hear()
        assert heard.startswith("lost: ") and "was deleted" in heard
        assert stub.process.wait() == 1


@each_language
def test_a_holder_that_is_asked_to_let_go_does_not_start_its_work_again(language, node) -> None:
    with example(language, "lock", node, "/l", FOR_EVER) as stub:
        token(stub)
        cli("locks", "ask", "/l")
        cli("delete", "-R", "/l")
        assert stub.hear().startswith("lost: ")


def test_heartbeats_keep_a_lock_past_the_timeout_and_silence_loses_it() -> None:
    with (
        Ensemble("latchd", 1, "maxSessionTimeout=8000") as node,
        example("python", "lock", node, "/python", FOR_EVER) as python,
        example("node", "lock", node, "/node", FOR_EVER) as javascript,
    ):
        assert token(python) != token(javascript)
        # This session is younger than theirs, and expires.
        with example("python", "lock", node, "/clock", FOR_EVER) as clock:
            token(clock)
        cli("lock", "/clock", "--server", node.hosts, "--", "true")
        assert (python.process.poll(), javascript.process.poll()) == (None, None)
        node.freeze(0)
        assert all(stub.hear().endswith("no heartbeat was answered in time") for stub in (python, javascript))


def test_instances_in_both_languages_find_each_other(node) -> None:
    with example("python", "registry", node, "api", "127.0.0.1:1") as python:
        assert python.hear() == "127.0.0.1:1"
        with example("node", "registry", node, "api", "127.0.0.1:2") as javascript:
            assert [python.hear(), javascript.hear()] == ["127.0.0.1:1 127.0.0.1:2"] * 2
            cli("service", "register", "api", "127.0.0.1:3", "--persistent")
            cli("service", "deregister", "api", "127.0.0.1:3")
            for stub in (python, javascript):
                assert [len(stub.hear().split()), len(stub.hear().split())] == [3, 2]


@each_language
def test_a_subscriber_misses_no_value_across_a_restart(language, node) -> None:
    with example(language, "config", node, "flags") as subscriber:
        assert subscriber.hear() == "(no value)"
        cli("config", "publish", "flags", "one")
        assert subscriber.hear() == "one"
        node.kill(0)
        node.start(0)
        node.wait_ready()
        cli("config", "publish", "flags", "two")
        cli("config", "publish", "flags", "three")
        assert [subscriber.hear(), subscriber.hear()] == ["two", "three"]


def test_a_call_that_node_cancels_frees_nothing(node) -> None:
    program = f"""
        import {{ Lock, plaintext }} from "{EXAMPLES / "node/stubs.js"}";
        const call = new Lock("{node.hosts}", plaintext).hold();
        call.write({{ acquire: {{ path: "/l" }}, session: {{ timeoutMs: 40000 }} }});
        call.on("data", (reply) => reply.granted && call.cancel());
        call.on("error", (error) => console.log(error.details));
    """
    assert subprocess.check_output(["node", "--input-type=module"], input=program, text=True) == "Cancelled on client\n"
    assert subprocess.call([latchd(), "lock", "/l", "--wait", "500ms", "--", "true"]) == 75
