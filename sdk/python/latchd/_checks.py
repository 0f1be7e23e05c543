"""Health checks. The native client times their runs and reports changes, and this calls the function."""

import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import TYPE_CHECKING
lazy import asyncio
lazy import inspect

from latchd._errors import Error

if TYPE_CHECKING:
    from latchd._native import CheckRuns

# A thread cannot be cancelled, so a run that hangs keeps its own.
MOST_THREADS = 8

# The event loop has only weak references to its tasks.
_tasks: set[object] = set()


@dataclass(frozen=True, slots=True)
class Check:
    """Says whether an instance can take work. It runs beside the instance. Times are in seconds."""

    function: Callable[[], object]
    """It fails if it returns False, times out, or raises, which operators see as the reason. A blocking
    client calls it on a thread. An asyncio client calls it on the event loop, and awaits its result."""
    _: KW_ONLY
    interval: float | timedelta = 1
    """From the start of one run to that of the next, which also waits for its end."""
    timeout: float | timedelta = 1
    """A run that takes longer has failed. Under asyncio it is cancelled."""
    failures: int = 3
    """So many failures in a row make the instance unhealthy."""
    passes: int = 1
    """So many passes in a row make it healthy."""


def as_check(check: Check | Callable[[], object]) -> Check:
    check = check if isinstance(check, Check) else Check(check)
    if not callable(check.function):
        raise TypeError(f"expected a function or a Check, not {type(check.function).__name__}")
    return check


def verdict(result: object) -> str | None:
    return "it returned False" if result is False else None


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".encode(errors="replace").decode()


def run_in_threads(function: Callable[[], object], runs: CheckRuns) -> None:
    if inspect.iscoroutinefunction(function):
        raise TypeError("a blocking client cannot await a check: use latchd.aio.connect")
    threads = threading.Semaphore(MOST_THREADS)

    def run(number: int) -> None:
        try:
            result = function()
            runs.finish(number, "it must be awaited" if isinstance(result, Awaitable) else verdict(result))
        except Exception as error:  # noqa: BLE001
            runs.finish(number, describe(error))
        finally:
            threads.release()

    def follow() -> None:
        number = 0
        # No thread can be started once the program is ending.
        with suppress(Error, PythonFinalizationError):
            while number := runs.after(number):
                if threads.acquire(blocking=False):
                    threading.Thread(target=run, args=[number], name="latchd-check", daemon=True).start()
                else:
                    runs.finish(number, f"{MOST_THREADS} earlier runs still hang")

    threading.Thread(target=follow, name="latchd-checks", daemon=True).start()


def run_in_tasks(function: Callable[[], object], runs: CheckRuns, timeout: float) -> None:
    async def run(number: int) -> None:
        deadline = asyncio.timeout(timeout)
        try:
            async with deadline:
                result = function()
                runs.finish(number, verdict(await result if isinstance(result, Awaitable) else result))
        except Exception as error:  # noqa: BLE001
            if not deadline.expired():
                runs.finish(number, describe(error))

    async def follow() -> None:
        number = 0
        async with asyncio.TaskGroup() as group:
            with suppress(Error):
                while number := await runs.after(number):
                    group.create_task(run(number))

    task = asyncio.get_running_loop().create_task(follow(), name="latchd-checks")
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
