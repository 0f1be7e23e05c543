"""The plain values that calls take and give. The native module fills their fields in this order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol


class Blocking:
    """The mode of `latchd.connect`, and the default in types: a call returns its result."""


class Async:
    """The mode of `latchd.aio.connect`, as in `Client[Async]`: a call returns an awaitable."""


class Pipelined:
    """The mode of `Client.pipelined`: a call is sent at once, and returns a `Reply`."""


class HoldState(Enum):
    """How a hold stands."""

    HELD = auto()
    SUSPENDED = auto()
    """The connection is down. Nobody else is granted it before it is reported lost."""
    LOST = auto()
    RELEASED = auto()


class EventKind(Enum):
    """What happened to a node."""

    CREATED = auto()
    CHANGED = auto()
    DELETED = auto()
    CHILDREN_CHANGED = auto()
    """Only from `watch_children_once`."""


class LockKind(Enum):
    """What a path is in use as."""

    FREE = auto()
    MUTEX = auto()
    READ_WRITE = auto()
    SEMAPHORE = auto()
    LATCH = auto()


@dataclass(frozen=True, slots=True)
class Stat:
    """A node's metadata, as in ZooKeeper. Times are in milliseconds since 1970."""

    czxid: int
    mzxid: int
    pzxid: int
    ctime_ms: int
    mtime_ms: int
    version: int
    cversion: int
    aversion: int
    ephemeral_owner: int
    data_length: int
    num_children: int


@dataclass(frozen=True, slots=True)
class Node:
    """A node as it was read."""

    data: bytes
    stat: Stat
    is_null: bool
    """Its data is ZooKeeper's null, which reads as empty."""


@dataclass(frozen=True, slots=True)
class Created:
    """A node that was just made. Its path has the suffix, if it is sequential."""

    path: str
    stat: Stat


@dataclass(frozen=True, slots=True)
class Listing:
    """One page of a node's children."""

    names: list[str]
    next: str | None
    """The `after` of the next page, or None on the last."""
    stat: Stat


@dataclass(frozen=True, slots=True)
class OperationResult:
    """What one step of a transaction did. Only a create has a path, and a delete or a check has no stat."""

    path: str
    stat: Stat | None


@dataclass(frozen=True, slots=True)
class Event:
    """A change to a node. A deletion has no data and no stat."""

    kind: EventKind
    path: str
    data: bytes | None
    stat: Stat | None


@dataclass(frozen=True, slots=True)
class Changes:
    """The events of one or more whole writes."""

    reset: bool
    """Forget what you knew: `events` is the present state, as creations."""
    events: list[Event]
    zxid: int
    """A watch with this as its `after` goes on from here."""


@dataclass(frozen=True, slots=True)
class Fence:
    """A write that carries it applies only while that token holds."""

    path: str
    token: int


@dataclass(frozen=True, slots=True)
class Claimant:
    """A holder, a waiter or a candidate."""

    node: str
    session: int
    token: int
    since_ms: int
    label: str
    """A lock's label, or a candidate's id."""
    address: str
    shared: bool
    """It is a reader."""
    asked: bool
    """It has been asked to let go."""
    expired: bool
    """Its session has expired, and its delay is running."""


@dataclass(frozen=True, slots=True)
class LockState:
    """Who holds and who waits. The lists may be shorter than their counts."""

    kind: LockKind
    path: str
    holders: list[Claimant]
    waiters: list[Claimant]
    holder_count: int
    waiter_count: int
    size: int
    """A semaphore's size."""


@dataclass(frozen=True, slots=True)
class Item:
    """An item of a queue."""

    data: bytes
    put_ms: int
    returns: int
    """How often it was taken before, and came back."""


@dataclass(frozen=True, slots=True)
class ItemCounts:
    """How many items a queue has, and how many consumers wait."""

    ready: int
    delayed: int
    taken: int
    consumers_waiting: int


@dataclass(frozen=True, slots=True)
class CounterChange:
    """A counter's value before and after a write."""

    before: int
    after: int


@dataclass(frozen=True, slots=True)
class GroupMember:
    """A member of a group."""

    id: str
    status: bytes
    since_ms: int


@dataclass(frozen=True, slots=True)
class Instance:
    """An instance of a service, at `host:port`."""

    address: str
    id: str = ""
    """Unique within its service. The default is the address."""
    metadata: Mapping[str, str] = frozendict()
    weight: int = 1
    draining: bool = False
    """It should get no new work."""
    load: int = 0
    """Set by the server in `instances()`: its picks, plus the load that it last reported."""
    persistent: bool = False
    """Set by the server: it belongs to no session."""
    unhealthy: str = ""
    """Set by the server: why its check fails. Only `include_unhealthy` shows such instances."""


@dataclass(frozen=True, slots=True)
class Roster[T]:
    """A service's instances or a group's members by id, and what differs from the last update."""

    all: dict[str, T]
    joined: list[T]
    changed: list[T]
    gone: list[T]


@dataclass(frozen=True, slots=True)
class Revision:
    """One value of a config. Revisions count from 1."""

    revision: int
    value: bytes
    zxid: int
    published_ms: int
    gray: bool
    author: str
    """Whom the writer had logged in as, or else its IP address."""
    message: str


class _Answerer(Protocol):
    def acknowledge(self) -> None: ...
    def reject(self, reason: str) -> None: ...


@dataclass(frozen=True, slots=True)
class ConfigUpdate:
    """What a config's subscriber hears. Answer each one, in order."""

    current: Revision | None
    """None while the name has no value."""
    gap: bool
    """Revisions before this one may have been missed."""
    stale: bool
    """It is from the cache file, since no member could be reached. The present value follows when one can."""
    _answerer: _Answerer = field(repr=False, compare=False)

    def acknowledge(self) -> None:
        """Says that the revision is applied. It returns at once, also under asyncio."""
        self._answerer.acknowledge()

    def reject(self, reason: str) -> None:
        """Says why the revision will not be applied. The cache file gets its earlier value back."""
        self._answerer.reject(reason)


@dataclass(frozen=True, slots=True)
class Schema:
    """What a config's values must be."""

    format: str
    json_schema: str
    """Empty if a value need only be well formed."""


@dataclass(frozen=True, slots=True)
class Audience:
    """Who gets a gray release: this percentage of the subscribers that have these labels."""

    labels: dict[str, str]
    percent: int


@dataclass(frozen=True, slots=True)
class Subscriber:
    """A config's subscriber, and the revision that it was last sent."""

    id: str
    labels: dict[str, str]
    address: str
    revision: int
    gray: bool
    applied: bool
    """It has acknowledged that revision."""
    rejection: str
    """Why it rejected that revision. Empty unless it did."""
    last_applied: int
    """The revision that it last acknowledged, or 0."""
    member: int
    disconnected: bool
    """Its connection has broken, and it still counts as live."""


@dataclass(frozen=True, slots=True)
class Rollout:
    """How far a revision has come."""

    complete: bool
    """Every member answered, and every live subscriber has applied the revision."""
    applied: int
    remaining: int
    subscribers: list[Subscriber]
    """Those that have not applied it, up to 1,000."""
    unanswered: list[int]
    """The ids of the members that did not answer for their subscribers."""
