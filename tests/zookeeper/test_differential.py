"""The same random scripts give the same replies and events on latchd and on ZooKeeper."""

from __future__ import annotations

import os
from collections.abc import Iterator

import pytest
from ensemble import Ensemble
from script import ALL, CLIENTS, LOGIN, Request, Script
from wire import Connection, Op, Reader, acl, buffer, i32, i64, text, vector

SEEDS = int(os.environ.get("SEEDS", "40"))
TURNS = 200


class Run:
    """One server's clients. Zxids and session ids become numbers in order of first appearance."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.ids = {("zxid", 0): 0, ("session", 0): 0}
        self.clients: dict[str, Connection] = {}
        for name in CLIENTS:
            self.adopt(name, Connection(port))

    def adopt(self, name: str, connection: Connection) -> None:
        self.clients[name] = connection
        self.id("session", connection.session)
        if name == "alice":
            self.exchange(name, [(Op.AUTH, i32(0) + text("digest") + buffer(LOGIN))])

    def id(self, kind: str, number: int) -> int:
        return self.ids.setdefault((kind, number), len(self.ids))

    def stat(self, reply: Reader) -> object:
        czxid, mzxid = self.id("zxid", reply.i64()), self.id("zxid", reply.i64())
        reply.take(16)
        versions = reply.i32(), reply.i32(), reply.i32()
        owner, sizes = self.id("session", reply.i64()), (reply.i32(), reply.i32())
        return czxid, mzxid, versions, owner, sizes, self.id("zxid", reply.i64())

    def body(self, op: Op, reply: Reader) -> list[object]:
        fields: list[object] = []
        if op in (Op.MULTI, Op.MULTI_READ):
            while (header := (Op(reply.i32()), reply.take(1), reply.i32()))[1] == b"\0":
                fields.append((header, self.body(header[0], reply)))
        elif op.name.startswith("CREATE") or op in (Op.SYNC, Op.GET_DATA):
            fields.append(reply.buffer())
        elif op in (Op.GET_CHILDREN, Op.GET_CHILDREN2, Op.GET_EPHEMERALS):
            fields.append(sorted(reply.vector(reply.text), key=str))
        elif op == Op.GET_ACL:
            fields.append(reply.vector(lambda: (reply.i32(), reply.text(), reply.text())))
        elif op == Op.WHO_AM_I:
            fields.append(sorted(reply.vector(lambda: (reply.text(), reply.text())), key=str))
        elif op in (Op.ERROR, Op.ADD_WATCH, Op.GET_ALL_CHILDREN_NUMBER):
            fields.append(reply.i32())
        with_stat = (Op.EXISTS, Op.GET_DATA, Op.SET_DATA, Op.GET_ACL, Op.SET_ACL, Op.GET_CHILDREN2)
        if op in with_stat or (op.name.startswith("CREATE") and op != Op.CREATE):
            fields.append(self.stat(reply))
        return fields

    def exchange(self, name: str, requests: list[Request]) -> list[object]:
        client = self.clients[name]
        for op, body in requests:
            client.send(op, body)
        seen: list[object] = []
        for op, _ in requests:
            events, error, reply = client.receive()
            seen.append((op.name, events, error, None if error else self.body(op, reply), reply.rest))
        return seen

    def turn(self, name: str, requests: list[Request]) -> list[object]:
        """What the client got, then the events that everyone got."""
        own = self.exchange(name, requests)
        return own + [self.exchange(other, [(Op.WHO_AM_I, b"")]) for other in CLIENTS]

    def miss(self, writes: list[Request], watched: list[list[str]]) -> list[object]:
        """The guest is away while alice writes, then resumes its session and restores these watches."""
        guest = self.clients["guest"]
        guest.drop()
        seen = self.exchange("alice", writes)
        self.adopt("guest", Connection(self.port, guest.session, guest.password))
        assert self.clients["guest"].session == guest.session
        lists = b"".join(vector([text(path) for path in paths]) for paths in watched)
        op = Op.SET_WATCHES if len(watched) == 3 else Op.SET_WATCHES2
        return seen + self.turn("guest", [(op, i64(guest.zxid) + lists)])

    def close(self) -> list[object]:
        """A session's nodes go in no particular order, so only the set of events counts."""
        seen: list[object] = []
        for name in CLIENTS:
            client = self.clients[name]
            client.send(Op.WHO_AM_I, b"")
            seen.append(sorted(client.receive()[0]))
            client.send(Op.CLOSE, b"")
            seen.append(client.receive()[1])
            client.drop()
        return seen


@pytest.fixture(scope="module")
def ports() -> Iterator[list[int]]:
    with pytest.MonkeyPatch.context() as patch:
        # Neither may delete an empty container in the middle of a script.
        never = "znode.container.checkIntervalMs=3600000"
        patch.setenv("JAVA_TOOL_OPTIONS", f"-D{never}")
        with Ensemble("zookeeper", 1) as oracle, Ensemble(os.environ.get("SERVER", "latchd"), 1, never) as ours:
            yield [oracle.ports[0], ours.ports[0]]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_script_gives_what_zookeeper_gives(ports: list[int], seed: int) -> None:
    script, (oracle, ours) = Script(seed), map(Run, ports)
    root = Op.CREATE, text(script.root) + buffer(None) + acl([(ALL, "world", "anyone")]) + i32(0)
    for number, (name, requests) in enumerate([("alice", [root]), *script.turns(TURNS)]):
        assert ours.turn(name, requests) == oracle.turn(name, requests), (number, name, requests)
        if script.watches and number % 50 == 49:
            writes = [script.write() for _ in range(8)]
            watched = [[script.path() for _ in range(4)] for _ in range(3)] + [[], []] * (number % 100 // 50)
            assert ours.miss(writes, watched) == oracle.miss(writes, watched), (number, writes, watched)
    assert ours.close() == oracle.close()
