import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import ExitStack, suppress

import pytest

import latchd

PATIENCE = 60
# Longer than a test may take, so that an expiry cannot pass for a release.
LONG_SESSION = 300
ADMIN = ("super", "secret")


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


class Server:
    def __init__(self, directory):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        options = ["--listen", self.address, "--data-dir", directory, "--admin-password", ADMIN[1]]
        limits = ["--set", "minSessionTimeout=500", "--set", f"maxSessionTimeout={LONG_SESSION * 1000}"]
        self.process = subprocess.Popen([os.environ["LATCHD"], "serve", *options, *limits])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data")) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LATCHD_SERVER", server.address)
        patch.setenv("LATCHD_SESSION_TIMEOUT", f"{LONG_SESSION}s")
        patch.setenv("LATCHD_CONNECT_TIMEOUT", f"{PATIENCE}s")
        yield server


@pytest.fixture
def client(server):
    with latchd.connect(logins=[ADMIN]) as client:
        yield client


@pytest.fixture
def path():
    return f"/{uuid.uuid4().hex}"


@pytest.fixture
def claims(client, path):
    """Gives how many hold the lock at `path`, and how many wait."""

    def count():
        state = client.inspect(path)
        return state.holder_count, state.waiter_count

    return count


class Program(subprocess.Popen):
    def line(self):
        return self.stdout.readline().strip()

    def finish(self):
        """Ends its input, and gives its status and stderr."""
        _, errors = self.communicate(timeout=PATIENCE)
        return self.returncode, errors


@pytest.fixture
def program(server, path):
    """Starts Python on some source, which finds `path` and the usual modules at hand."""

    def kill_with_children(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def start(source):
        prelude = f"""
            import asyncio, os, signal, sys, threading, time, latchd
            signal.signal(signal.SIGINT, signal.default_int_handler)
            path = {path!r}
        """
        source = textwrap.dedent(prelude) + textwrap.dedent(source)
        command = [sys.executable, "-u", "-W", "ignore:This process:DeprecationWarning", "-c", source]
        pipe = subprocess.PIPE
        process = Program(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, process_group=0)
        stack.enter_context(process)
        stack.callback(kill_with_children, process)
        return process

    with ExitStack() as stack:
        yield start
