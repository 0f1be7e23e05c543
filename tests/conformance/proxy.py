"""A TCP proxy between a client and the members, which stalls, delays, drops and cuts."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Literal, Self

type Direction = Literal["requests", "replies"]
DIRECTIONS: tuple[Direction, ...] = ("requests", "replies")


class Proxy:
    def __init__(self, ports: list[int]) -> None:
        """It has a port of its own for each of these."""
        self.servers = ""
        # The member of the latest connection, as an index of `ports`.
        self.member = 0
        self.delay: dict[Direction, float] = dict.fromkeys(DIRECTIONS, 0)
        self._ports = ports
        self._open = {(member, way): asyncio.Event() for member in range(len(ports)) for way in DIRECTIONS}
        self._listeners: list[asyncio.Server] = []
        self._connections: set[asyncio.Task] = set()
        self.resume()

    async def __aenter__(self) -> Self:
        for member in range(len(self._ports)):
            self._listeners.append(await asyncio.start_server(partial(self._accept, member), "127.0.0.1", 0))
        self.servers = ",".join(f"127.0.0.1:{server.sockets[0].getsockname()[1]}" for server in self._listeners)
        return self

    async def __aexit__(self, *_: object) -> None:
        for listener in self._listeners:
            listener.close()
        await self.cut()

    def stall(self, direction: Direction | None = None, member: int | None = None) -> None:
        """Keeps bytes back, of new connections too. By default in both directions, for all members."""
        for (to, way), gate in self._open.items():
            if member in (None, to) and direction in (None, way):
                gate.clear()

    def resume(self) -> None:
        """Delivers what was kept back, however late."""
        for gate in self._open.values():
            gate.set()

    async def cut(self) -> None:
        """Closes every connection, and drops what was kept back. A stall goes on."""
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def drop(self) -> None:
        """Ends a stall with the loss of all that it kept back."""
        await self.cut()
        self.resume()

    def _accept(self, member: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(member, reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _serve(self, member: int, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            from_member, to_member = await asyncio.open_connection("127.0.0.1", self._ports[member])
            self.member = member
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._carry(member, "requests", from_client, to_member))
                    group.create_task(self._carry(member, "replies", from_member, to_client))
            finally:
                to_member.close()

    async def _carry(
        self, member: int, direction: Direction, source: asyncio.StreamReader, sink: asyncio.StreamWriter
    ) -> None:
        in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def read() -> None:
            with suppress(OSError):
                while chunk := await source.read(1 << 16):
                    in_flight.put_nowait((time.monotonic() + self.delay[direction], chunk))
            in_flight.put_nowait((0, b""))

        async with asyncio.TaskGroup() as group:
            group.create_task(read())
            while not sink.is_closing():
                due, chunk = await in_flight.get()
                await asyncio.sleep(due - time.monotonic())
                await self._open[member, direction].wait()
                if chunk and not sink.is_closing():
                    sink.write(chunk)
                else:
                    sink.close()
