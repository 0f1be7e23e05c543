"""A pytest plugin: the servers and commands that tests start bear the pauses of a loaded machine."""

import os


def pytest_configure() -> None:
    os.environ.update(LATCHD_CONNECT_TIMEOUT="60s", LATCHD_SESSION_TIMEOUT="40s", LATCHD_ELECTION_TIMEOUT="2s")
