"""A bare ZooKeeper client, which shows every reply and event in the order sent."""

from __future__ import annotations

import socket
import struct
from collections.abc import Callable, Iterable
from enum import IntEnum

Acl = list[tuple[int, str, str]]
EVENT_XID, AUTH_XID = -1, -4


class Op(IntEnum):
    CREATE = 1
    DELETE = 2
    EXISTS = 3
    GET_DATA = 4
    SET_DATA = 5
    GET_ACL = 6
    SET_ACL = 7
    GET_CHILDREN = 8
    SYNC = 9
    GET_CHILDREN2 = 12
    CHECK = 13
    MULTI = 14
    CREATE2 = 15
    REMOVE_WATCHES = 18
    CREATE_CONTAINER = 19
    CREATE_TTL = 21
    MULTI_READ = 22
    AUTH = 100
    GET_EPHEMERALS = 103
    GET_ALL_CHILDREN_NUMBER = 104
    SET_WATCHES = 101
    SET_WATCHES2 = 105
    ADD_WATCH = 106
    WHO_AM_I = 107
    CLOSE = -11
    ERROR = -1


def i32(number: int) -> bytes:
    return struct.pack(">i", number)


def i64(number: int) -> bytes:
    return struct.pack(">q", number)


def buffer(data: bytes | None) -> bytes:
    return i32(-1) if data is None else i32(len(data)) + data


def text(string: str) -> bytes:
    return buffer(string.encode())


def vector(items: list[bytes]) -> bytes:
    return i32(len(items)) + b"".join(items)


def acl(entries: Acl) -> bytes:
    return vector([i32(permissions) + text(scheme) + text(who) for permissions, scheme, who in entries])


def multi(parts: Iterable[tuple[Op, bytes]]) -> bytes:
    return b"".join(i32(op) + b"\0" + i32(-1) + body for op, body in parts) + i32(-1) + b"\1" + i32(-1)


class Reader:
    def __init__(self, data: bytes) -> None:
        self.rest = data

    def take(self, count: int) -> bytes:
        assert count <= len(self.rest), "the reply is too short"
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def i32(self) -> int:
        return int.from_bytes(self.take(4), "big", signed=True)

    def i64(self) -> int:
        return int.from_bytes(self.take(8), "big", signed=True)

    def buffer(self) -> bytes | None:
        length = self.i32()
        return None if length == -1 else self.take(length)

    def text(self) -> str:
        return (self.buffer() or b"").decode()

    def vector(self, item: Callable[[], object]) -> list[object]:
        return [item() for _ in range(self.i32())]


class Connection:
    def __init__(self, port: int, session: int = 0, password: bytes = bytes(16), *, read_only: bool = False) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.socket.sendall(
            buffer(i32(0) + i64(0) + i32(40_000) + i64(session) + buffer(password) + bytes([read_only]))
        )
        reply = self._frame()
        reply.take(8)
        self.session, self.password = reply.i64(), reply.buffer() or b""
        self.zxid = 0
        self._xid = 0

    def send(self, op: Op, body: bytes) -> None:
        self._xid += 1
        self.socket.sendall(buffer(i32(AUTH_XID if op == Op.AUTH else self._xid) + i32(op) + body))

    def receive(self) -> tuple[list[tuple[int, int, str]], int, Reader]:
        """The events up to the next reply, and that reply's error code and body."""
        events: list[tuple[int, int, str]] = []
        while True:
            frame = self._frame()
            xid, zxid, error = frame.i32(), frame.i64(), frame.i32()
            if xid != EVENT_XID:
                self.zxid = max(self.zxid, zxid)
                return events, error, frame
            events.append((frame.i32(), frame.i32(), frame.text()))

    def drop(self) -> None:
        self.input.close()
        self.socket.close()

    def _frame(self) -> Reader:
        length = self.input.read(4)
        assert length, "the server closed the connection"
        return Reader(self.input.read(int.from_bytes(length, "big")))
