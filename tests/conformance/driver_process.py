"""The suite's end of the protocol in README.md."""

import asyncio
import itertools
import json
import os
from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

# How many seconds any one step may take. It only ends a scenario that hangs.
PATIENCE = 45
MAX_LINE = 64 << 20
MAKE_HANDLES = {
    "connect", "tree_cache", "lock", "read_lock", "write_lock", "semaphore", "multi_lock", "campaign", "downgrade",
    "enter", "take", "pick", "register", "join", "keep_node", "watch", "observe", "subscribe", "watch_service",
    "request_lock", "granted",
}  # fmt: skip


@dataclass(frozen=True)
class Program:
    language: str
    executable: Path
    variant: str

    def __str__(self) -> str:
        return f"{self.language}-{self.variant}".rstrip("-")


class Failure(Exception):
    """An error that a driver replied with."""

    def __init__(self, call: Call, error: dict[str, str]) -> None:
        super().__init__(f"{call}: {error}")
        self.reason, self.outcome, self.message = error["reason"], error.get("outcome"), error.get("message", "")


class Driver:
    """A driver's process."""

    def __init__(self, program: Program, process: asyncio.subprocess.Process) -> None:
        self.program, self.process, self.log = program, process, ""
        self._ids = itertools.count(1)
        # By a command's id, and an event's name or None for the reply.
        self._messages: dict[tuple[int, str | None], asyncio.Future[dict]] = defaultdict(asyncio.Future)
        self._readers = asyncio.gather(self._read_messages(), self._read_log())

    @classmethod
    async def start(cls, program: Program, **variables: str) -> Self:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("LATCHD_")}
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            program.executable,
            *program.variant.split(),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=inherited | variables,
            limit=MAX_LINE,
        )
        return cls(program, process)

    async def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()

    async def end_input(self) -> int:
        """Gives the exit status."""
        assert self.process.stdin
        self.process.stdin.close()
        return await asyncio.wait_for(self.process.wait(), PATIENCE)

    def send(self, op: str, **arguments: Any) -> Call:
        assert self.process.stdin
        call = Call(self, next(self._ids), op)
        self.process.stdin.write(json.dumps({"id": call.id, "op": op, **arguments}).encode() + b"\n")
        return call

    def has_sent(self, id: int, event: str | None = None) -> bool:
        return self._messages[id, event].done()

    async def receive(self, call: Call, event: str | None = None) -> dict:
        message = self._messages[call.id, event]
        either: list[asyncio.Future] = [message, self._readers]
        await asyncio.wait(either, timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)
        if self._readers.done():
            self._readers.result()
        assert message.done(), f"{call}: no {event or 'reply'} came. The driver's stderr ends:\n{self.log[-2000:]}"
        return message.result()

    async def _read_messages(self) -> None:
        assert self.process.stdout
        async for line in self.process.stdout:
            message = json.loads(line)
            waiting = self._messages[message["id"], message.get("event")]
            if not waiting.done():
                waiting.set_result(message)

    async def _read_log(self) -> None:
        assert self.process.stderr
        async for line in self.process.stderr:
            self.log += line.decode(errors="replace")


@dataclass(eq=False)
class Call:
    """A command that was sent. Awaiting it gives its result, or a handle to what it has made."""

    driver: Driver
    id: int
    op: str

    def __repr__(self) -> str:
        return f"{self.op} of {self.driver.program}"

    def __await__(self) -> Generator[Any, None, Any]:
        return self._result().__await__()

    @property
    def is_pending(self) -> bool:
        return not self.driver.has_sent(self.id)

    def cancel(self) -> Call:
        return self.driver.send("cancel", on=self.id)

    async def fails(self, *reasons: str) -> Failure:
        try:
            result = await self
        except Failure as failure:
            if failure.reason in reasons:
                return failure
            raise
        raise AssertionError(f"{self} gave {result}, and should have failed with {' or '.join(reasons)}")

    async def _result(self) -> Any:
        reply = await self.driver.receive(self)
        if "error" in reply:
            raise Failure(self, reply["error"])
        result = reply.get("result")
        is_taken = self.op == "lock" and result is None
        return Handle(self, result, reply["at"]) if self.op in MAKE_HANDLES and not is_taken else result


@dataclass(eq=False)
class Handle:
    """A client, a hold or a subscription. Its other methods send the op of their name."""

    call: Call
    result: Any
    at: float

    def __getattr__(self, op: str) -> Callable[..., Call]:
        if op.startswith("_"):
            raise AttributeError(op)
        return partial(self.call.driver.send, op, on=self.call.id)

    @property
    def id(self) -> int:
        return self.call.id

    @property
    def token(self) -> int:
        return int(self.result["token"])

    def has_had(self, event: str) -> bool:
        return self.call.driver.has_sent(self.id, event)

    async def event(self, name: str) -> float:
        """Waits for the event, and gives its time."""
        return (await self.call.driver.receive(self.call, name))["at"]
