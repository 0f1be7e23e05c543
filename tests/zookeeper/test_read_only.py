"""A member without a quorum, under `readonlymode.enabled`."""

import pytest
from ensemble import Ensemble, four_letter
from processes import eventually
from wire import Connection, Op, acl, buffer, i32, text

NOT_READ_ONLY = -119


def create(connection, path, flags):
    connection.send(Op.CREATE, text(path) + buffer(b"mine") + acl([(31, "world", "anyone")]) + i32(flags))
    return connection.receive()[1]


def test_a_holder_is_not_resumed_and_a_new_session_only_reads():
    with Ensemble("latchd", 3, "readonlymode.enabled=true") as ensemble:
        port = ensemble.ports[0]
        holder = Connection(port, read_only=True)
        assert create(holder, "/claim", flags=1) == 0
        ensemble.kill(1)
        ensemble.kill(2)
        eventually(lambda: four_letter(port, "isro") == "ro")

        with pytest.raises(AssertionError, match="closed the connection"):
            Connection(port, holder.session, holder.password, read_only=True)

        reader = Connection(port, read_only=True)
        reader.send(Op.GET_DATA, text("/claim") + b"\0")
        _, error, reply = reader.receive()
        assert (error, reply.buffer()) == (0, b"mine")
        assert create(reader, "/other", flags=0) == NOT_READ_ONLY
