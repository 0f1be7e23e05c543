"""Loops that call back into the user's code.

Each is written once, as a coroutine. With a blocking client it never suspends, and `finish` runs it.
"""

import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from latchd._errors import Error, LostError
from latchd._values import HoldState


def finish(coroutine: Coroutine[Any, Any, Any]) -> Any:
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise TypeError("a blocking client cannot await: use latchd.aio.connect")


async def lead_in_turns(client: Any, path: str, id: str, term: Callable[[Any], Any]) -> Any:
    while True:
        turn = client._next_turn(path, id)
        is_async = isinstance(turn, Awaitable)
        leadership = await turn if is_async else turn
        try:
            if is_async:
                async with leadership:
                    result = await term(leadership)
            else:
                with leadership:
                    result = term(leadership)
        except LostError:
            # The term may have lost a hold of its own.
            if leadership.state is not HoldState.LOST:
                raise
        else:
            if result is not None:
                return result


async def wait_for(cache: Any, condition: Callable[[Any], object], timeout: float | None) -> None:
    start = time.monotonic()
    with cache.updates() as updates:
        while not condition(cache):
            left = None if timeout is None else start + timeout - time.monotonic()
            if left is not None and left <= 0:
                raise TimeoutError("timed out")
            try:
                if isinstance(update := updates.next(left), Awaitable):
                    await update
            except Error as error:
                # Missed updates do not matter here, since the condition looks at the cache.
                if error.reason != "LIMIT":
                    raise
