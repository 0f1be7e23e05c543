"""Makes a random script of requests from a seed.

The oracle is ZooKeeper 3.8, and latchd follows 3.9 where the two differ. So a script either hides
nodes from readers or uses `exists` and watches, and a client keeps to one kind of watch.
It never sends checkWatches, which in 3.8.0 also finds the watches of other sessions.
"""

from __future__ import annotations

import base64
import hashlib
import random
from collections.abc import Iterator

from wire import Acl, Op, acl, buffer, i32, i64, multi, text

Request = tuple[Op, bytes]
READ, ALL = 1, 31
LOGIN = b"alice:secret"
DIGEST = "alice:" + base64.b64encode(hashlib.sha1(LOGIN).digest()).decode()
# alice has logged in. The last two hold the lasting watches.
CLIENTS = ["alice", "guest", "persistent", "recursive"]


class Script:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.root = f"/script{seed}"
        self.watches = seed % 2 == 0

    def turns(self, count: int) -> Iterator[tuple[str, list[Request]]]:
        """Each is a client and the requests that it sends without waiting."""
        for _ in range(count):
            if self.watches and self.random.random() < 0.04:
                mode = self.random.randrange(2)
                yield CLIENTS[2 + mode], [(Op.ADD_WATCH, text(self.path()) + i32(mode))]
            else:
                burst = [self.request() for _ in range(self.random.choice([1, 1, 1, 6]))]
                # 3.8.0 lets a write slip past a setACL just ahead of it, so a setACL only ends a burst.
                if any(op == Op.SET_ACL for op, _ in burst[:-1]):
                    burst = burst[-1:]
                yield self.random.choice(CLIENTS[:2]), burst

    def path(self) -> str:
        depth = self.random.choice([1, 1, 1, 2, 2, 3])
        names = self.random.choices(["a", "b", "é", "a0000000000"], [6, 6, 3, 1], k=depth)
        return "/".join([self.root, *names])

    def version(self) -> bytes:
        return i32(self.random.choice([-1, -1, -1, 0, 0, 1, 2]))

    def data(self) -> bytes:
        return buffer(self.random.choice([None, b"", b"x", self.random.randbytes(9)]))

    def acl(self) -> bytes:
        if self.random.random() < 0.6:
            return acl([(ALL, "world", "anyone")])
        good = [("world", "anyone"), ("auth", ""), ("digest", DIGEST), ("ip", "127.0.0.0/8"), ("ip", "10.0.0.1")]
        bad = [("world", "nobody"), ("digest", "bare"), ("ip", "no"), ("made-up", "x")]
        chosen = self.random.choices(good * 6 + bad, k=self.random.choice([0, 1, 1, 2, 2, 3]))
        entries: Acl = [(self.random.choice([ALL, self.random.randrange(32)]), *who) for who in chosen]
        return acl(entries + [(READ, "world", "anyone")] if self.watches else entries)

    def create(self) -> Request:
        op, mode, ttl = self.random.choice(
            [(op, mode, b"") for op in (Op.CREATE, Op.CREATE2) for mode in (0, 0, 0, 0, 1, 1, 2, 3)]
            + [(Op.CREATE_CONTAINER, 4, b""), (Op.CREATE_TTL, 5, i64(10**7)), (Op.CREATE_TTL, 6, i64(10**7))]
        )
        return op, text(self.path()) + self.data() + self.acl() + i32(mode) + ttl

    def write(self) -> Request:
        delete = Op.DELETE, text(self.path()) + self.version()
        set_data = Op.SET_DATA, text(self.path()) + self.data() + self.version()
        return self.random.choice([self.create(), self.create(), delete, delete, set_data])

    def transaction(self) -> Request:
        check = Op.CHECK, text(self.path()) + self.version()
        parts = [self.random.choice([self.write(), self.write(), check]) for _ in range(self.random.randrange(4))]
        # In a multi, 3.8 knows only the plain create.
        return Op.MULTI, multi((Op.CREATE if op == Op.CREATE2 else op, body) for op, body in parts)

    def read(self, *ops: Op) -> Request:
        watch = self.watches and self.random.random() < 0.7
        return self.random.choice(ops), text(self.random.choice([self.path()] * 9 + [self.root])) + bytes([watch])

    def request(self) -> Request:
        reads = [Op.GET_DATA, Op.GET_CHILDREN, Op.GET_CHILDREN2] + [Op.EXISTS] * (2 * self.watches)
        rare: list[Request] = [
            (Op.SET_ACL, text(self.path()) + self.acl() + self.version()),
            (Op.GET_ACL, text(self.path())),
            (Op.GET_EPHEMERALS, text(self.random.choice([self.path(), "/"]))),
            (Op.GET_ALL_CHILDREN_NUMBER, text(self.path())) if self.watches else (Op.WHO_AM_I, b""),
            (Op.MULTI_READ, multi(self.read(Op.GET_DATA, Op.GET_CHILDREN) for _ in range(3))),
            (Op.REMOVE_WATCHES, text(self.path()) + i32(self.random.randint(1, 3))),
            (Op.SYNC, text(self.path())),
        ]
        kinds = [self.write(), self.transaction(), self.read(*reads), self.random.choice(rare)]
        return self.random.choices(kinds, [4, 2, 3, 3])[0]
