"""What the driver does differently for each of the SDK's two APIs."""

import asyncio
import json
import sys
import threading
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Any

from operations import Operations, emit

import latchd

MAX_LINE = 64 << 20


class BlockingApi(Operations):
    """Each command has a thread, where its coroutine never suspends."""

    connect = staticmethod(latchd.connect)

    def serve(self) -> None:
        for line in sys.stdin:
            self.start(self.obey(json.loads(line)))

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        def run() -> None:
            with suppress(StopIteration):
                work.send(None)

        threading.Thread(target=run, daemon=True).start()

    def send(self, client: Any, method: str, *arguments: str) -> Any:
        return getattr(client.pipelined(), method)(*arguments)

    def hang(self) -> object:
        return threading.Event().wait(5)

    async def op_cancel(self, id: int, _: object) -> None:
        raise latchd.Error("only Ctrl-C interrupts a thread", "UNSUPPORTED", latchd.Outcome.REJECTED)

    async def report_loss(self, id: int, held: latchd.Held) -> None:
        if held.lost():
            emit(id, event="lost")

    async def op_release(self, id: int, hold: Any) -> None:
        hold.__exit__(None, None, None)

    async def op_lead_in_turns(self, _: int, client: Any, path: str, name: str) -> None:
        is_first = iter([True, False])

        def term(held: latchd.Held) -> bool | None:
            if not next(is_first):
                return True
            held.lost()
            return None

        client.lead_in_turns(path, name, term)


class AsyncApi(Operations):
    """Each command has a task, and so has the block of each lock."""

    connect = staticmethod(latchd.aio.connect)

    def __init__(self) -> None:
        super().__init__()
        self.tasks: set[asyncio.Task[None]] = set()
        self.commands: dict[int, asyncio.Task[None]] = {}
        self.blocks: dict[int, tuple[asyncio.Event, Awaitable[None]]] = {}

    async def serve(self) -> None:
        lines = asyncio.StreamReader(MAX_LINE)
        loop = asyncio.get_running_loop()
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
        async for line in lines:
            command = json.loads(line)
            self.commands[command["id"]] = self.start(self.obey(command))

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work, eager_start=True)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    def send(self, client: Any, method: str, *arguments: str) -> Any:
        return asyncio.ensure_future(getattr(client, method)(*arguments))

    def hang(self) -> object:
        return asyncio.Event().wait()

    async def op_cancel(self, id: int, _: object) -> None:
        self.commands[id].cancel()

    async def report_loss(self, id: int, held: latchd.Held[latchd.Async]) -> None:
        may_leave = asyncio.Event()

        async def block() -> None:
            async with held:
                try:
                    await may_leave.wait()
                except asyncio.CancelledError:
                    if held.state is not latchd.HoldState.LOST:
                        raise
                    emit(id, event="lost")
                    await may_leave.wait()

        self.blocks[id] = may_leave, self.start(block())

    async def op_release(self, id: int, hold: Any) -> None:
        if block := self.blocks.pop(id, None):
            may_leave, end = block
            may_leave.set()
            await end
        else:
            await hold.__aexit__(None, None, None)

    async def op_lead_in_turns(self, _: int, client: Any, path: str, name: str) -> None:
        is_first = iter([True, False])

        async def term(_: latchd.Held[latchd.Async]) -> bool:
            return await asyncio.Event().wait() if next(is_first) else True

        await client.lead_in_turns(path, name, term)
