"""What docs/grpc.md promises to a generated stub."""

from __future__ import annotations

import base64
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import grpc
import pytest
from ensemble import Ensemble, latchd
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from grpc_status import rpc_status
from processes import Dialogue, await_introductions

from latchd.v1 import balancer_pb2, lock_pb2, session_pb2, tree_pb2
from latchd.v1.balancer_pb2_grpc import BalancerStub
from latchd.v1.lock_pb2_grpc import LockStub
from latchd.v1.session_pb2_grpc import SessionStub
from latchd.v1.tree_pb2_grpc import TreeStub

LONG_MS, DEFAULT_MS, SHORT_MS = 40_000, 10_000, 4_000
NODE_HOLDER = str(Path(__file__).with_name("holder.js"))


@pytest.fixture(scope="module")
def cluster() -> Iterator[Ensemble]:
    with Ensemble("latchd", 3) as ensemble:
        await_introductions(ensemble)
        yield ensemble


def channel(cluster: Ensemble, member: int = 0) -> grpc.Channel:
    return grpc.insecure_channel(cluster.hosts.split(",")[member], [("grpc.use_local_subchannel_pool", 1)])


class Hold:
    """A Lock.Hold call that sends only what it is told to."""

    def __init__(self, on: grpc.Channel, path: str, wait_ms: int | None = None, **session: Any) -> None:
        self.outbox: SimpleQueue[lock_pb2.LockHoldRequest | None] = SimpleQueue()
        self.call = LockStub(on).Hold(iter(self.outbox.get, None))
        self.send(acquire={"path": path, "wait_ms": wait_ms}, session={"timeout_ms": LONG_MS} | session)
        self.session = self.receive("session")

    def send(self, **message: Any) -> None:
        self.outbox.put(lock_pb2.LockHoldRequest(**message))

    def receive(self, kind: str) -> Any:
        reply = next(self.call)
        assert reply.WhichOneof("event") == kind
        return getattr(reply, kind)


def is_free(cluster: Ensemble, path: str, wait: str = "0s") -> bool:
    status = subprocess.call([latchd(), "lock", path, "--server", cluster.hosts, "--wait", wait, "--", "true"])
    return {0: True, 75: False}[status]


def failure(method: Any, *arguments: Any, **options: Any) -> tuple[str, str, str]:
    """The code, the reason and the outcome, which the trailers and the ErrorInfo must agree on."""
    with pytest.raises(grpc.RpcError) as raised:
        method(*arguments, **options)
    error: Any = raised.value
    trailers, info = dict(error.trailing_metadata()), ErrorInfo()
    assert rpc_status.from_call(error).details[0].Unpack(info)
    assert (info.reason, info.metadata["outcome"]) == (trailers["latchd-reason"], trailers["latchd-outcome"])
    return error.code().name, info.reason, info.metadata["outcome"]


@pytest.mark.parametrize("last", [lock_pb2.LockHoldRequest(release={}), None], ids=["release", "close"])
def test_a_release_or_a_clean_close_frees_at_once(cluster, last) -> None:
    holder = Hold(channel(cluster), "/clean")
    holder.receive("granted")
    holder.send(heartbeat={"id": 7})
    validity = holder.receive("validity")
    assert (validity.id, validity.valid_for_ms, ",".join(validity.members)) == (7, LONG_MS * 0.9, cluster.hosts)
    assert not is_free(cluster, "/clean")
    holder.outbox.put(last)
    assert list(holder.call) == []
    assert is_free(cluster, "/clean")


def test_a_refusal_reaches_a_caller_that_has_closed_its_side(cluster) -> None:
    call = BalancerStub(channel(cluster)).Hold(iter([balancer_pb2.BalancerHoldRequest(pick={"service": "none"})]))
    assert failure(list, call) == ("NOT_FOUND", "NO_INSTANCE", "REJECTED")


@pytest.mark.parametrize("fault", ["cancel", "disconnect"])
def test_a_broken_call_frees_nothing(cluster, fault) -> None:
    connection = channel(cluster)
    holder = Hold(connection, f"/{fault}")
    holder.receive("granted")
    (holder.call.cancel if fault == "cancel" else connection.close)()
    holder.outbox.put(None)
    assert not is_free(cluster, f"/{fault}", wait="500ms")


def test_a_killed_holder_keeps_the_lock_until_its_session_expires(cluster) -> None:
    started, member = time.monotonic(), cluster.hosts.split(",")[0]
    with Dialogue("node", NODE_HOLDER, member, "/killed", str(DEFAULT_MS), "keep") as stub:
        assert stub.hear() == "granted"
        waiter = Hold(channel(cluster), "/killed")
        waiter.receive("waiting")
        stub.process.kill()
    waiter.receive("granted")
    assert time.monotonic() - started >= DEFAULT_MS / 1000


def test_a_call_that_node_cancels_frees_nothing(cluster) -> None:
    words = ["node", NODE_HOLDER, cluster.hosts.split(",")[0], "/cancelled", str(LONG_MS), "cancel"]
    assert subprocess.check_output(words, text=True) == "granted\nCancelled on client\n"
    assert not is_free(cluster, "/cancelled", wait="500ms")


def test_a_silent_caller_is_told_that_its_session_has_expired(cluster) -> None:
    holder = Hold(channel(cluster), "/silent", timeout_ms=SHORT_MS)
    assert failure(list, holder.call) == ("FAILED_PRECONDITION", "SESSION_EXPIRED", "REJECTED")
    assert is_free(cluster, "/silent")


def test_a_holder_and_a_waiter_resume_on_another_member(cluster) -> None:
    leader = cluster.wait_ready()
    holder = Hold(channel(cluster, leader), "/moved")
    grant = holder.receive("granted")
    waiter = Hold(channel(cluster, leader), "/moved")
    waiter.receive("waiting")
    assert failure(list, Hold(channel(cluster), "/moved", wait_ms=0).call) == ("ABORTED", "NOT_ACQUIRED", "REJECTED")
    cluster.kill(leader)
    cluster.wait_ready()
    cluster.start(leader)
    cluster.wait_ready()

    other = channel(cluster, (leader + 1) % 3)
    holder, waiter = (Hold(other, "/moved", resume_key=hold.session.key) for hold in (holder, waiter))
    assert holder.receive("granted") == grant
    waiter.receive("waiting")
    # Resuming takes the session from a call that is still open too.
    latest = Hold(channel(cluster, leader), "/moved", resume_key=holder.session.key)
    assert latest.receive("granted") == grant
    assert failure(list, holder.call) == ("ABORTED", "SESSION_MOVED", "NOT_APPLIED")
    latest.send(release={})
    assert waiter.receive("granted").token > grant.token
    assert failure(Hold, other, "/moved", resume_key=latest.session.key)[1] == "SESSION_EXPIRED"


def test_unary_calls_act_in_the_session_of_their_metadata(cluster) -> None:
    here, there = channel(cluster, 0), channel(cluster, 1)
    acquire = lock_pb2.AcquireRequest(path="/unary")
    assert failure(LockStub(here).Acquire, acquire) == ("FAILED_PRECONDITION", "NO_SESSION", "REJECTED")
    session = [("latchd-session", SessionStub(here).Open(session_pb2.SessionRequest(timeout_ms=LONG_MS)).key)]
    grant = LockStub(there).Acquire(acquire, metadata=session)
    assert SessionStub(here).Heartbeat(session_pb2.HeartbeatRequest(id=3), metadata=session).id == 3

    create = tree_pb2.CreateRequest(path="/once-", sequential=True, fence={"path": "/unary", "token": grant.token})
    numbered = [*session, ("latchd-request-id", "1")]
    assert TreeStub(here).Create(create, metadata=numbered) == TreeStub(there).Create(create, metadata=numbered)
    SessionStub(here).Release(session_pb2.ReleaseRequest(hold=grant.hold), metadata=session)
    assert failure(TreeStub(here).Create, create) == ("FAILED_PRECONDITION", "FENCED", "REJECTED")
    SessionStub(here).Close(session_pb2.CloseRequest(), metadata=session)
    assert failure(LockStub(there).Acquire, acquire, metadata=session)[1] == "SESSION_EXPIRED"


def test_a_login_is_basic_authorization(cluster) -> None:
    tree, login = TreeStub(channel(cluster)), [("authorization", "Basic " + base64.b64encode(b"ada:pw").decode())]
    tree.Create(tree_pb2.CreateRequest(path="/own", acl=[{"scheme": "auth", "permissions": ["READ"]}]), metadata=login)
    assert not tree.Get(tree_pb2.GetRequest(path="/own"), metadata=login).HasField("data")
    assert failure(tree.Get, tree_pb2.GetRequest(path="/own")) == ("PERMISSION_DENIED", "NO_AUTH", "REJECTED")


def test_the_pipeline_carries_calls_in_order(cluster) -> None:
    requests = {
        "Tree/Create": tree_pb2.CreateRequest(path="/piped", data=b"x"),
        "Tree/Get": tree_pb2.GetRequest(path="/piped"),
        "Tree/Nothing": tree_pb2.GetRequest(),
    }
    calls = [
        session_pb2.Call(id=number, method=method, request=request.SerializeToString())
        for number, (method, request) in enumerate(requests.items(), 1)
    ]
    stream = SessionStub(channel(cluster)).Pipeline(iter([session_pb2.Calls(session={}, calls=calls)]))
    replies = {reply.id: reply for message in stream for reply in message.replies}
    assert tree_pb2.GetResponse.FromString(replies[2].response).data == b"x"
    assert replies[3].failure.reason == "NO_METHOD"


def test_reflection_describes_the_services(cluster) -> None:
    database = ProtoReflectionDescriptorDatabase(channel(cluster))
    assert {"latchd.v1.Lock", "latchd.v1.Tree", "grpc.health.v1.Health"} <= set(database.get_services())
    file = database.FindFileContainingSymbol("latchd.v1.Lock")
    assert "Hold" in [method.name for method in file.service[0].method]
    assert all(database.FindFileByName(name) for name in file.dependency)
    assert database.FindFileContainingSymbol("google.rpc.ErrorInfo")


def test_health_follows_the_quorum(cluster) -> None:
    connection = channel(cluster)
    assert HealthStub(connection).Check(HealthCheckRequest(service="latchd.v1.Lock")).status == HealthCheckResponse.SERVING
    health = HealthStub(connection).Watch(HealthCheckRequest())
    assert next(health).status == HealthCheckResponse.SERVING
    for member in (1, 2):
        cluster.kill(member)
    assert next(health).status == HealthCheckResponse.NOT_SERVING
    create = tree_pb2.CreateRequest(path="/refused")
    assert failure(TreeStub(connection).Create, create) == ("UNAVAILABLE", "NOT_READY", "NOT_APPLIED")
    for member in (1, 2):
        cluster.start(member)
    assert next(health).status == HealthCheckResponse.SERVING
    cluster.wait_ready()
