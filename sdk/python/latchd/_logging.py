"""Passes the native client's log events to the `logging` module."""

import atexit
import logging
import threading

from latchd._native import Logs


def forward(logs: Logs) -> None:
    """Called once in each process that connects."""

    def run() -> None:
        logger = logging.getLogger("latchd")
        for level, message in logs:
            logger.log(level, message)

    thread = threading.Thread(target=run, name="latchd-logging", daemon=True)
    thread.start()

    # A daemon thread that is cut off while it writes to stderr makes the interpreter abort.
    @atexit.register
    def finish() -> None:
        if thread.is_alive():
            logs.end()
            thread.join()
