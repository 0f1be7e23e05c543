"""The commands of the protocol, written once for both of the SDK's APIs."""

import asyncio
import ctypes
import json
import os
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import latchd

type Command = dict[str, Any]

_output = threading.Lock()


def emit(id: int, **fields: Any) -> None:
    line = json.dumps({"id": id, "at": time.time() * 1000, **fields}).encode() + b"\n"
    # Not through sys.stdout, whose lock a daemon thread must not have when the program ends.
    with _output:
        while line:
            line = line[os.write(sys.stdout.fileno(), line) :]


async def result_of(call: Any) -> Any:
    return await call if isinstance(call, Awaitable) else call


def text(data: bytes | None) -> str | None:
    return None if data is None else data.decode()


def apply(update: latchd.ConfigUpdate, current: latchd.Revision) -> Command:
    data = current.value.decode()
    if data.startswith("bad"):
        update.reject(data)
    else:
        update.acknowledge()
    result: Command = {"revision": current.revision, "data": data}
    return result | {"stale": True} if update.stale else result


def describe(value: Any) -> Any:
    """A result, as the protocol spells it."""
    match value:
        case latchd.Client():
            return {"session_timeout_ms": round((value.session_timeout or 0) * 1000)}
        case latchd.Held():
            return {"token": str(value.token), "node": value.node}
        case latchd.Delivery():
            return {"data": text(value.data), "returns": value.returns}
        case latchd.Pick():
            return value.instance.id
        case latchd.Hold() | latchd.Resource():
            return True
        case latchd.Created():
            return value.path
        case latchd.Node():
            return {"data": text(value.data), "version": value.stat.version}
        case latchd.Stat():
            return value.version
        case latchd.LockState():
            return {"holders": value.holder_count, "waiters": value.waiter_count}
        case latchd.Claimant():
            return value.label
        case latchd.Item():
            return text(value.data)
        case latchd.Changes():
            events = [{"kind": e.kind.name, "path": e.path, "data": text(e.data)} for e in value.events]
            return {"reset": value.reset, "events": events}
        case latchd.ConfigUpdate(current=latchd.Revision() as current):
            return apply(value, current)
        case latchd.Schema():
            return [value.format, value.json_schema]
        case latchd.Rollout():
            return [value.complete, value.applied, [subscriber.id for subscriber in value.subscribers]]
        case latchd.ConfigUpdate():
            return None
        case latchd.Roster():
            return list(value.all)
        case range():
            return str(value.start)
    return value


# The commands that are one call on what `on` names, and whose result `describe` knows.
CALLS: dict[str, Callable[..., Any]] = {
    "create": lambda on, creator_only=False, **o: on.create(
        acl="creator-only" if creator_only else None, **o
    ),
    "cached": lambda on, path: (node := on.get(path)) and text(node.data),
    "campaign": lambda on, path, name: on.latch(path).campaign(name),
    "enter": lambda on, path, size, **o: on.double_barrier(path, size).enter(**o),
    "take": lambda on, path, **o: on.queue(path).take(**o),
    "pick": lambda on, service, **o: on.service(service, **o).pick(),
    "join": lambda on, path, name, data: on.group(path).join(name, data),
    "state": lambda on: on.state.name.lower(),
    "update": lambda on, data: on.update(data),
    "set_data": lambda on, data: on.set(data),
    "is_waiting": lambda on: on.is_waiting,
    "withdraw": lambda on: on.close(),
    "leader": lambda on, path: on.latch(path).leader(),
    "barrier_set": lambda on, path: on.barrier(path).set(),
    "barrier_remove": lambda on, path: on.barrier(path).remove(),
    "barrier_wait": lambda on, path: on.barrier(path).wait(),
    "put": lambda on, path, **o: on.queue(path).put(**o),
    "pop": lambda on, path: on.queue(path).pop(),
    "publish": lambda on, name, data, **o: on.config(name).publish(data, **o),
    "rollback": lambda on, name, revision: on.config(name).rollback(revision),
    "start_gray": lambda on, name, data: on.config(name).start_gray(data, percent=100),
    "diff": lambda on, name: on.config(name).diff(),
    "set_schema": lambda on, name, format, data: on.config(name).set_schema(format, data),
    "schema": lambda on, name: on.config(name).schema(),
    "wait_applied": lambda on, name, wait, revision=None: (
        on.config(name).wait_applied(revision, wait=wait)
        if revision
        else on.config(name).wait_gray_applied(wait=wait)
    ),
    "drain": lambda on, service, name: on.service(service).drain(name),
    "undrain": lambda on, service, name: on.service(service).undrain(name),
    "drain_own": lambda on: on.drain(),
    "observe": lambda on, path: on.latch(path).observe(),
    "subscribe": lambda on, name, **o: on.config(name).subscribe(**o),
    "watch_service": lambda on, service, **o: on.service(service, **o).watch(),
}


class Operations(ABC):
    """A command is a method `op_NAME` here, or else in `CALLS`, or else the SDK's method of that name."""

    connect: Callable[..., Any]

    def __init__(self) -> None:
        self.kept: dict[int, Any] = {}

    @abstractmethod
    def start(self, work: Coroutine[Any, Any, None]) -> object: ...

    @abstractmethod
    async def report_loss(self, id: int, held: Any) -> None: ...

    @abstractmethod
    def send(self, client: Any, method: str, *arguments: str) -> Any:
        """Makes a call without waiting for its reply."""

    @abstractmethod
    def hang(self) -> object: ...

    async def obey(self, command: Command) -> None:
        id = command["id"]
        try:
            value = await self.run(command)
            if isinstance(value, latchd.Client | latchd.Hold | latchd.Resource):
                self.kept[id] = value
            if isinstance(value, latchd.Held):
                self.start(self.report_loss(id, value))
                self.start(self.report_asking(id, value))
            emit(id, result=describe(value))
        except latchd.Error as error:
            emit(id, error={"reason": error.reason, "outcome": error.outcome.name, "message": str(error)})
        except asyncio.CancelledError:
            emit(id, error={"reason": "CANCELLED"})
        except Exception as error:  # noqa: BLE001
            reason = "BAD_ARGUMENT" if isinstance(error, ValueError | OverflowError) else "DRIVER"
            emit(id, error={"reason": reason, "outcome": "REJECTED", "message": repr(error)})

    async def run(self, command: Command) -> Any:
        op = command["op"]
        arguments: dict[str, Any] = {}
        for name, value in command.items():
            if name.endswith("_ms"):
                arguments[name.removesuffix("_ms")] = value / 1000
            elif name == "fence":
                arguments[name] = self.kept[value].fence
            elif name == "logins":
                arguments[name] = [tuple(login) for login in value]
            elif name == "try":
                op = f"try_{op}" if value else op
            elif name not in ("id", "op", "on"):
                arguments[name] = value
        if op == "connect":
            return await result_of(self.connect(**arguments))
        on = self.kept.get(command["on"])
        if method := getattr(self, f"op_{op}", None):
            return await method(command["on"], on, **arguments)
        call = CALLS[op](on, **arguments) if op in CALLS else getattr(on, op)(**arguments)
        return await result_of(call)

    async def report_asking(self, id: int, held: Any) -> None:
        with suppress(latchd.LostError):
            if await result_of(held.asked()):
                emit(id, event="asked")

    async def op_exists(self, _: int, client: Any, path: str) -> bool:
        return await result_of(client.exists(path)) is not None

    async def op_transaction(self, _: int, client: Any, steps: list[Command], fence: Any = None) -> None:
        transaction = client.transaction()
        for step in steps:
            getattr(transaction, step.pop("op"))(**step)
        if fence:
            transaction.check_held(fence)
        await result_of(transaction.commit())

    async def op_pipeline(self, _: int, client: Any, steps: list[Command]) -> list[str | None]:
        calls = [
            self.send(client, "set", step["path"], step["data"])
            if step["op"] == "set"
            else self.send(client, "set_acl", step["path"], "read-only")
            for step in steps
        ]
        reasons: list[str | None] = []
        for call in calls:
            try:
                await result_of(call if isinstance(call, Awaitable) else call.result())
                reasons.append(None)
            except latchd.Error as error:
                reasons.append(error.reason)
        return reasons

    async def op_counter_add(self, _: int, client: Any, path: str, delta: str) -> str:
        return str(await result_of(client.counter(path).add(int(delta))))

    async def op_counter_get(self, _: int, client: Any, path: str) -> str:
        return str(await result_of(client.counter(path).get()))

    async def op_history(self, _: int, client: Any, name: str) -> list[list[str]]:
        return [[one.author, one.message] for one in await result_of(client.config(name).history())]

    async def op_subscribers(self, _: int, client: Any, name: str) -> Command:
        members = await result_of(client.config(name).subscribers())
        return {one.id: [one.applied, one.rejection] for found in members.values() for one in found}

    async def op_members(self, _: int, client: Any, path: str) -> Command:
        return {member.id: text(member.status) for member in await result_of(client.group(path).members())}

    async def op_register(
        self, _: int, client: Any, *, service: str, name: str, address: str, check: str = "", **options: Any
    ) -> Any:
        def run() -> object:
            if (word := Path(check).read_text()) not in ("pass", "hang"):
                raise RuntimeError(word)
            return word == "pass" or self.hang()

        checked = latchd.Check(run, interval=0.05, failures=2, passes=2) if check else None
        instance = latchd.Instance(address, name)
        return await result_of(client.service(service, **options).register(instance, check=checked))

    async def op_reasons(self, _: int, client: Any, service: str, **options: Any) -> Command:
        instances = await result_of(client.service(service, **options).instances())
        return {each.id: each.unhealthy for each in instances}

    async def op_instances(self, _: int, client: Any, service: str, **options: Any) -> Command:
        instances = await result_of(client.service(service, **options).instances())
        return {each.id: {"address": each.address, "draining": each.draining} for each in instances}

    async def op_block(self, _: int, client: Any, ms: int) -> None:
        # A call through PyDLL keeps the GIL.
        ctypes.PyDLL(None).poll(None, 0, int(ms))

    async def op_fork(self, _: int, held: Any, servers: str, path: str) -> Any:
        clients = [value for value in self.kept.values() if isinstance(value, latchd.Client)]

        def child() -> Command:
            state = held.state.name.lower()
            for end in (held.release, *(client.close for client in clients)):
                with suppress(latchd.Error):
                    if isinstance(call := end(), Coroutine):
                        asyncio.run(call)
            with latchd.connect(servers) as client:
                return {"state": state, "acquired": client.try_lock(path) is not None}

        return run_forked(child)


def run_forked(work: Callable[[], Command]) -> Any:
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, json.dumps(work()).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader) as report:
        return json.load(report)
