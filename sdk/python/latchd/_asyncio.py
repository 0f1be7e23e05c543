"""Runs native calls on an event loop."""

import itertools
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, cast
lazy import asyncio

from latchd._native import Call, Doorbell, Subscription


class Poller:
    """Tells the calls of one event loop when they are worth polling again."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.doorbell = Doorbell()
        self.keys = itertools.count()
        self.callbacks: dict[int, Callable[[], None]] = {}
        loop.add_reader(self.doorbell, self.answer)

    def answer(self) -> None:
        for key in self.doorbell.answer():
            if callback := self.callbacks.pop(key, None):
                callback()


# Only its loop keeps a poller alive, so neither outlives the other.
_pollers: weakref.WeakValueDictionary[int, Poller] = weakref.WeakValueDictionary()


def current_poller() -> Poller:
    loop = asyncio.get_running_loop()
    return _pollers.get(id(loop)) or _pollers.setdefault(id(loop), Poller(loop))


class Pending[T](Coroutine[Any, Any, T]):
    """A call's coroutine. For short, `async with` and `async for` await it and go on with its result."""

    __slots__ = ("_coroutine", "_entered")
    _entered: Any

    def __init__(self, coroutine: Coroutine[Any, Any, T]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Generator[Any, Any, T]:
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__[E](self: Pending[AbstractAsyncContextManager[E]]) -> E:
        self._entered = await self._coroutine
        return cast(E, await self._entered.__aenter__())

    async def __aexit__(self, *raised: object) -> None:
        await self._entered.__aexit__(*raised)

    async def __aiter__[U](self: Pending[Subscription[U, Any]]) -> AsyncIterator[U]:
        with await self._coroutine as updates:
            async for update in updates:
                yield update


def start(call: Call) -> Pending[Any]:
    return Pending(latchd_call(call))


async def latchd_call(call: Call) -> Any:
    """Its name is what Python shows when a call is never awaited."""
    poller = current_poller()
    key = next(poller.keys)
    try:
        while not call.poll(poller.doorbell, key):
            woken = poller.loop.create_future()
            poller.callbacks[key] = partial(_wake, woken)
            await woken
        return call.result()
    except asyncio.CancelledError:
        # Dropping a downgrade loses its lock, and the block must hear of that before it takes another step.
        call.cancel()
        poller.answer()
        raise
    finally:
        # A traceback can keep this frame alive, and must not keep a claim with it.
        call.cancel()
        poller.callbacks.pop(key, None)


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)


async def ready[T](value: T) -> T:
    return value
