"""Keeps a lock, a leadership, a registration or a pick: all four Hold calls work alike."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import grpc

HEARTBEAT_SECONDS = 2


class Lost(Exception):
    """The hold is not ours, or not any more. The work has been cancelled."""


async def hold(method: Callable[..., Any], first: Any, work: Callable[[Any], Coroutine[Any, Any, None]]) -> None:
    """Runs `work` with the grant for as long as that is valid, and then releases it."""
    now, message, done = asyncio.get_running_loop().time, type(first), asyncio.Event()
    start = now()

    async def requests() -> AsyncIterator[Any]:
        yield first
        while not done.is_set():
            try:
                await asyncio.wait_for(done.wait(), HEARTBEAT_SECONDS)
            except TimeoutError:
                # The id says when it was sent, which is what its validity counts from.
                yield message(heartbeat={"id": int((now() - start) * 1000)})
        yield message(release={})

    call, valid_until, working = method(requests()), start, None
    try:
        async with asyncio.timeout(None) as deadline:
            async for reply in call:
                kind = reply.WhichOneof("event")
                if kind in ("session", "validity"):
                    validity = reply.session.validity if kind == "session" else reply.validity
                    valid_until = start + (validity.id + validity.valid_for_ms) / 1000
                    deadline.reschedule(valid_until)
                elif kind not in ("waiting", "asked"):
                    if now() >= valid_until:
                        raise TimeoutError
                    working = asyncio.create_task(work(getattr(reply, kind)))
                    working.add_done_callback(lambda _: done.set())
    except TimeoutError:
        raise Lost("no heartbeat was answered in time") from None
    except grpc.aio.AioRpcError as error:
        raise Lost(error.details()) from None
    finally:
        call.cancel()
        if working:
            working.cancel()
    if not (working and done.is_set()):
        raise Lost("it was released by another call")
    await working
