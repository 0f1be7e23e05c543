"""The native classes. `M` is the mode of the client that an object came from."""

import builtins
from collections.abc import Awaitable, Buffer, Callable, Coroutine, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Concatenate, Literal, Self, Unpack, overload

from latchd._asyncio import Pending
from latchd._checks import Check
from latchd._connect import ConnectOptions
from latchd._errors import Error, LostError
from latchd._values import (
    Async,
    Audience,
    Blocking,
    Changes,
    Claimant,
    ConfigUpdate,
    CounterChange,
    Created,
    Event,
    Fence,
    GroupMember,
    HoldState,
    Instance,
    Item,
    ItemCounts,
    Listing,
    LockState,
    Node,
    OperationResult,
    Pipelined,
    Revision,
    Rollout,
    Roster,
    Schema,
    Stat,
    Subscriber,
)

type _Seconds = float | timedelta
type _Data = Buffer | str

class _InMode[M]:
    @property
    def _mode(self) -> M: ...

class _call[**P, T]:
    """Marks a method that waits. It gives its `T` as the object's mode does."""

    def __init__(self, method: Callable[Concatenate[Any, P], T]) -> None: ...
    @overload
    def __get__(self, instance: _InMode[Blocking], owner: object, /) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: _InMode[Async], owner: object, /) -> Callable[P, Pending[T]]: ...
    @overload
    def __get__(self, instance: _InMode[Pipelined], owner: object, /) -> Callable[P, Reply[T]]: ...

class _Block:
    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, raised: BaseException | None, traceback: object, /) -> None: ...
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, kind: object, raised: BaseException | None, traceback: object, /) -> None: ...

def user_acl(user: str, password: str, permissions: str = "cdrwa") -> str:
    """The ACL entry for whoever logs in with this user and password."""

class Client[M = Blocking](_InMode[M], _Block):
    """A connection to a cluster, with one session at a time. Threads and tasks may share it."""

    @property
    def session_id(self) -> int | None:
        """As in `Stat.ephemeral_owner`. None between sessions."""
    @property
    def session_timeout(self) -> float | None:
        """The seconds that the server granted. None between sessions."""
    @property
    def valid_for(self) -> float:
        """The seconds that the session is sure to last if no further heartbeat is answered."""
    @property
    def server(self) -> str | None:
        """The member that the client is connected to."""
    def pipelined(self) -> Client[Pipelined]:
        """The same session, with calls that are sent at once and return a `Reply`."""
    @_call
    def close(self) -> None:
        """Ends the session. Its holds are lost, and its ephemeral nodes go at once."""
    @_call
    def create(
        self,
        path: str,
        data: _Data | None = b"",
        *,
        ephemeral: bool = False,
        sequential: bool = False,
        parents: bool = False,
        container: bool = False,
        ttl: _Seconds | None = None,
        guarded: bool = False,
        acl: str | None = None,
        fence: Fence | None = None,
    ) -> Created:
        """Creates a node. None is ZooKeeper's null. To delete a `guarded` one needs its own permission."""
    @_call
    def get(self, path: str, *, local: bool = False) -> Node:
        """Reads a node. A `local` read does not ask the leader, and may miss others' latest writes."""
    @_call
    def exists(self, path: str, *, local: bool = False) -> Stat | None:
        """Reads a node's metadata, or None if there is no such node."""
    @_call
    def set(self, path: str, data: _Data, *, version: int | None = None, fence: Fence | None = None) -> Stat:
        """Replaces a node's data."""
    @_call
    def delete(
        self, path: str, *, version: int | None = None, recursive: bool = False, fence: Fence | None = None
    ) -> None:
        """Deletes a node, and if `recursive` up to 100,000 below it, all or nothing."""
    @_call
    def delete_in_parts(self, path: str) -> None:
        """Deletes a subtree of any size. Others may see it half done."""
    @_call
    def list(
        self,
        path: str,
        *,
        recursive: bool = False,
        limit: int | None = None,
        after: str | None = None,
        local: bool = False,
    ) -> Listing:
        """Reads one page of a node's children, or of all its descendants."""
    @_call
    def children(self, path: str) -> builtins.list[str]:
        """The names of all of a node's children, in order."""
    @_call
    def get_acl(self, path: str, *, local: bool = False) -> tuple[str, Stat]:
        """Reads a node's ACL and metadata."""
    @_call
    def set_acl(self, path: str, acl: str, *, version: int | None = None, fence: Fence | None = None) -> Stat:
        """Replaces a node's ACL. `version` is its `aversion`."""
    @_call
    def sync(self) -> int:
        """Waits until the member has every write acknowledged so far, and gives its zxid."""
    def transaction(self) -> Transaction[M]:
        """Starts an empty transaction."""
    @_call
    def watch(
        self, path: str, *, recursive: bool = False, after: int | None = None, changes_only: bool = False
    ) -> Subscription[Changes, M]:
        """Watches a node, which need not exist: its state or the changes `after` a zxid, then each change."""
    @_call
    def watch_once(self, path: str) -> WatchOnce[M]:
        """Reads a node, and watches once for it to be created, changed or deleted."""
    @_call
    def watch_children_once(self, path: str) -> WatchOnce[M]:
        """Lists a node's children, and watches once for one to come or go."""
    @_call
    def tree_cache(self, path: str) -> TreeCache[M]:
        """Caches a node, which need not exist, and all below it. Returns once the cache is full."""
    @_call
    def keep_node(self, path: str, data: _Data = b"") -> KeptNode[M]:
        """Creates an ephemeral node, in place of any that is there, and keeps it present."""
    @_call
    def lock(
        self,
        path: str,
        *,
        wait: _Seconds | None = None,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Held[M]:
        """Waits for the fair lock at `path`, or raises `NotAcquiredError` after `wait`.

        It excludes all other acquires, also this client's, unless they name the same `owner`. If the session
        expires, the lock stays unowned for `delay`. Those who inspect it see `label`.
        """
    @_call
    def try_lock(
        self,
        path: str,
        *,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Held[M] | None:
        """Takes the lock only if it is free."""
    @_call
    def read_lock(
        self,
        path: str,
        *,
        wait: _Seconds | None = None,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Held[M]:
        """As `lock`, for the shared side of a read-write lock."""
    @_call
    def try_read_lock(
        self,
        path: str,
        *,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Held[M] | None:
        """Takes the read lock only if no writer holds or waits."""
    @_call
    def write_lock(
        self,
        path: str,
        *,
        wait: _Seconds | None = None,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> WriteHeld[M]:
        """As `lock`, for the exclusive side of a read-write lock."""
    @_call
    def try_write_lock(
        self,
        path: str,
        *,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> WriteHeld[M] | None:
        """Takes the write lock only if it is free."""
    @_call
    def multi_lock(
        self,
        paths: Sequence[str],
        *,
        wait: _Seconds | None = None,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> MultiHeld[M]:
        """As `lock`, for all of these or none. Callers cannot deadlock, in whatever order they name them."""
    @_call
    def try_multi_lock(
        self,
        paths: Sequence[str],
        *,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> MultiHeld[M] | None:
        """Takes the locks only if all are free."""
    @_call
    def semaphore(
        self,
        path: str,
        size: int,
        *,
        wait: _Seconds | None = None,
        permits: int | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Held[M]:
        """As `lock`, for one of a semaphore's `size` permits, or for `permits` at once."""
    @_call
    def try_semaphore(
        self,
        path: str,
        size: int,
        *,
        permits: int | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Held[M] | None:
        """Takes the permits only if they are free."""
    @_call
    def mutex(
        self, path: str, *, wait: _Seconds | None = None, label: str | None = None, acl: str | None = None
    ) -> Held[M]:
        """A lock that nobody can re-enter: a semaphore of one."""
    @_call
    def try_mutex(self, path: str, *, label: str | None = None, acl: str | None = None) -> Held[M] | None:
        """Takes the mutex only if it is free."""
    @_call
    def request_lock(
        self,
        path: str,
        *,
        wait: _Seconds | None = None,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Ticket[Held[M], M]:
        """As `lock`, but returns as soon as the request has its place."""
    @_call
    def request_read_lock(
        self,
        path: str,
        *,
        wait: _Seconds | None = None,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Ticket[Held[M], M]:
        """As `read_lock`, but returns as soon as the request has its place."""
    @_call
    def request_write_lock(
        self,
        path: str,
        *,
        wait: _Seconds | None = None,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Ticket[WriteHeld[M], M]:
        """As `write_lock`, but returns as soon as the request has its place."""
    @_call
    def request_multi_lock(
        self,
        paths: Sequence[str],
        *,
        wait: _Seconds | None = None,
        owner: str | None = None,
        delay: _Seconds | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Ticket[MultiHeld[M], M]:
        """As `multi_lock`, but returns as soon as the request has its place."""
    @_call
    def request_semaphore(
        self,
        path: str,
        size: int,
        *,
        wait: _Seconds | None = None,
        permits: int | None = None,
        label: str | None = None,
        acl: str | None = None,
    ) -> Ticket[Held[M], M]:
        """As `semaphore`, but returns as soon as the request has its place."""
    @_call
    def request_mutex(
        self, path: str, *, wait: _Seconds | None = None, label: str | None = None, acl: str | None = None
    ) -> Ticket[Held[M], M]:
        """As `mutex`, but returns as soon as the request has its place."""
    @_call
    def locks(self, under: str = "/") -> builtins.list[LockState]:
        """The locks and latches in use at or below a path, each with its first ten holders and waiters."""
    @_call
    def inspect(self, path: str) -> LockState:
        """The holders and waiters of a lock of any kind, or of a latch."""
    @_call
    def ask_to_release(self, path: str) -> builtins.list[str]:
        """Asks the holders to let go, which they hear through `asked`. Gives their claims' nodes."""
    @_call
    def force_release(self, path: str) -> builtins.list[str]:
        """Takes the holders' claims away, though they may still be at work. It is an admin call."""
    def latch(self, path: str, *, acl: str | None = None) -> Latch[M]:
        """The election at `path`."""
    @overload
    def lead_in_turns[T](
        self: Client[Blocking], path: str, id: str, term: Callable[[Held[Blocking]], T | None]
    ) -> T:
        """Runs `term` whenever `id` leads, and stands again at the back until a term returns a value."""
    @overload
    def lead_in_turns[T](
        self: Client[Async], path: str, id: str, term: Callable[[Held[Async]], Awaitable[T | None]]
    ) -> Coroutine[Any, Any, T]: ...
    def barrier(self, path: str, *, acl: str | None = None) -> Barrier[M]:
        """The barrier at `path`."""
    def double_barrier(self, path: str, size: int, *, acl: str | None = None) -> DoubleBarrier[M]:
        """The double barrier at `path`, where `size` members start a round."""
    def queue(self, path: str, *, acl: str | None = None) -> Queue[M]:
        """The queue at `path`."""
    def counter(self, path: str, *, acl: str | None = None) -> Counter[M]:
        """The counter at `path`."""
    @_call
    def reserve_ids(self, path: str, count: int) -> range:
        """Reserves ids that are higher than all that `path` has given out."""
    def group(self, path: str, *, acl: str | None = None) -> Group[M]:
        """The group at `path`."""
    def config(self, name: str) -> Config[M]:
        """The config value called `name`, which may contain `/`."""
    @_call
    def config_names(self, under: str = "") -> builtins.list[str]:
        """The names that have a value: `under` and those below it, or all."""
    def service(
        self,
        name: str,
        *,
        matching: Mapping[str, str] | None = None,
        zone: str | None = None,
        include_unhealthy: bool = False,
        acl: str | None = None,
    ) -> Service[M]:
        """The service called `name`. It lists, watches and picks only instances with `matching` metadata.

        `zone` is this program's. What it registers is in that zone, and it is given the zone's instances
        while one of them is healthy and does not drain, and otherwise those of all zones.
        """
    @_call
    def service_names(self) -> builtins.list[str]:
        """The names of all services."""

class Reply[T]:
    """The reply to a call that is on its way."""

    def result(self) -> T:
        """Waits for it."""

class Transaction[M = Blocking](_InMode[M]):
    """Writes that apply together or not at all. The steps take the options of the client's methods."""

    def create(
        self,
        path: str,
        data: _Data | None = b"",
        *,
        ephemeral: bool = False,
        sequential: bool = False,
        parents: bool = False,
        container: bool = False,
        ttl: _Seconds | None = None,
        guarded: bool = False,
        acl: str | None = None,
    ) -> Self: ...
    def set(self, path: str, data: _Data, *, version: int | None = None) -> Self: ...
    def delete(self, path: str, *, version: int | None = None, recursive: bool = False) -> Self: ...
    def set_acl(self, path: str, acl: str, *, version: int | None = None) -> Self: ...
    def check_exists(self, path: str) -> Self:
        """Fails the transaction unless the node exists."""
    def check_version(self, path: str, version: int) -> Self:
        """Fails the transaction unless the node has this version."""
    def check_absent(self, path: str) -> Self:
        """Fails the transaction if the node exists."""
    def check_held(self, fence: Fence) -> Self:
        """Fails the transaction unless that lock or leadership is still held. It has no result."""
    @_call
    def commit(self) -> list[OperationResult]:
        """Applies the steps, and gives a result for each."""

class Hold[M = Blocking](_InMode[M], _Block):
    """Something that a session holds until it is released or lost.

    Its block releases it, and raises `LostError` if it was lost. A loss cancels an `async with` block.
    """

    @property
    def state(self) -> HoldState:
        """How it stands at this instant, by the clock."""
    @property
    def valid_for(self) -> float:
        """The seconds that it is sure to last. Always 0 for a registration or a membership."""
    def check(self) -> None:
        """Raises if it has been lost or released. It does not wait."""
    @_call
    def lost(self, timeout: _Seconds | None = None) -> LostError | None:
        """Waits until it is lost, and gives why. Gives None on a release, or after the timeout."""
    @_call
    def asked(self, timeout: _Seconds | None = None) -> bool:
        """Waits until someone asks it to let go. False on a release, or after the timeout. A loss raises."""
    @_call
    def changed(self, known: HoldState, timeout: _Seconds | None = None) -> HoldState:
        """Waits until its state is not `known`, it is over or the time is up, and gives the state.

        A registration or a membership ends the wait only by being lost or released.
        """
    @_call
    def release(self) -> None:
        """Lets go, unless it has already, and waits for the server to confirm. Raises if it was lost."""
    def _enter(self) -> None: ...
    def _watch(self) -> Call: ...
    def _exit(self, raised: BaseException | None) -> Pending[None]: ...

class Held[M = Blocking](Hold[M]):
    """A lock or a leadership that is held."""

    @property
    def token(self) -> int:
        """The fencing token: higher than that of every earlier exclusive grant on the path."""
    @property
    def fence(self) -> Fence:
        """Guards writes to latchd itself."""
    @property
    def node(self) -> str:
        """The znode that stands for the claim."""

class WriteHeld[M = Blocking](Held[M]):
    """A write lock that is held."""

    @_call
    def downgrade(self) -> Held[M]:
        """Releases it for a read lock with the same token. No writer gets in between."""

class MultiHeld[M = Blocking](Hold[M]):
    """Several locks that are held together."""

    @property
    def fences(self) -> list[Fence]:
        """One for each lock, in order of path."""

class Resource[M = Blocking](_InMode[M], _Block):
    """Something that follows the cluster until it is closed, as the end of its block does."""

    def close(self) -> None:
        """Ends it, and any wait on it. It is not awaited."""

class Ticket[T, M = Blocking](Resource[M]):
    """A request for a hold that has its place. Closing it withdraws it, unless it has given the hold."""

    @property
    def is_waiting(self) -> bool:
        """Whether the grant has yet to come."""
    @_call
    def granted(self) -> T:
        """Waits for the hold, once. If this is interrupted, the request is withdrawn."""

class Subscription[T, M = Blocking](Resource[M]):
    """Updates with no gap and no repeat. An iteration ends when this or its client is closed."""

    @_call
    def next(self, timeout: _Seconds | None = None) -> T:
        """Waits for one update, or raises `TimeoutError`."""
    def __iter__(self) -> Self: ...
    def __next__(self) -> T: ...
    def __aiter__(self) -> Self: ...
    def __anext__(self) -> Pending[T]: ...

class WatchOnce[M = Blocking](Resource[M]):
    """A node as it was when a one-shot watch was set on it."""

    @property
    def node(self) -> Node | None: ...
    @property
    def children(self) -> list[str]:
        """Its children, if they are what is watched."""
    @_call
    def changed(self, timeout: _Seconds | None = None) -> Event:
        """Waits for the first change since, or raises `TimeoutError`."""

class TreeCache[M = Blocking](Resource[M]):
    """A node and all below it. It shows only states that the tree had, and the last one through an outage."""

    def get(self, path: str) -> Node | None:
        """The node at this absolute path."""
    def children(self, path: str) -> list[str]:
        """The names of a node's children, in order."""
    def read(self) -> dict[str, Node]:
        """A copy of all nodes at one moment, by absolute path."""
    def updates(self) -> Subscription[list[Event], M]:
        """The events of each later update. A reader that is 1,024 behind gets the error `LIMIT` once."""
    @_call
    def failed(self, timeout: _Seconds | None = None) -> Error:
        """Waits until it can no longer follow and gives why, or raises `TimeoutError`."""
    @overload
    def wait_for(
        self: TreeCache[Blocking],
        condition: Callable[[TreeCache[Blocking]], object],
        timeout: _Seconds | None = None,
    ) -> None:
        """Waits until the cache meets a condition, or raises `TimeoutError`."""
    @overload
    def wait_for(
        self: TreeCache[Async],
        condition: Callable[[TreeCache[Async]], object],
        timeout: _Seconds | None = None,
    ) -> Coroutine[Any, Any, None]: ...

class KeptNode[M = Blocking](Resource[M]):
    """An ephemeral node that is made again whenever it is gone, until its block ends or it is released."""

    @_call
    def set(self, data: _Data) -> None:
        """Replaces the data, now and whenever the node is made again."""
    @_call
    def release(self) -> None:
        """Deletes the node, and waits for the server to confirm. `close` deletes it without waiting."""

class Latch[M = Blocking](_InMode[M]):
    """An election. The candidate that came first leads."""

    @_call
    def campaign(self, id: str, *, wait: _Seconds | None = None, delay: _Seconds | None = None) -> Held[M]:
        """Stands as `id`, and waits until elected. A release resigns. The options are those of a lock."""
    @_call
    def stand(
        self, id: str, *, wait: _Seconds | None = None, delay: _Seconds | None = None
    ) -> Ticket[Held[M], M]:
        """As `campaign`, but returns as soon as it is a candidate."""
    @_call
    def hand_over(self, to: str) -> None:
        """Makes the candidate `to` the next leader, and asks the present one to resign."""
    @_call
    def leader(self) -> Claimant | None:
        """The leader, whose label is its id."""
    @_call
    def participants(self) -> list[Claimant]:
        """The first 10,000 candidates in order."""
    @_call
    def observe(self) -> Subscription[Claimant | None, M]:
        """The present leader, then each change of leader."""

class Barrier[M = Blocking](_InMode[M]):
    """Holds callers back for as long as it is set. It belongs to no session."""

    @_call
    def set(self) -> None:
        """Puts it up, unless it is."""
    @_call
    def remove(self) -> None:
        """Lets all that wait go on."""
    @_call
    def wait(self, timeout: _Seconds | None = None) -> None:
        """Returns once it is down, or raises `TimeoutError`."""
    @_call
    def arrive(self) -> Waiting[M]:
        """Begins to wait. Any removal after this returns lets the waiter pass, however brief it is."""

class Waiting[M = Blocking](Resource[M]):
    """A wait at a barrier that has begun."""

    @_call
    def passed(self, timeout: _Seconds | None = None) -> None:
        """Returns once the barrier has been down, or raises `TimeoutError`. It may be called again."""

class DoubleBarrier[M = Blocking](_InMode[M]):
    """Lets a group start together and finish together."""

    @_call
    def enter(self, *, wait: _Seconds | None = None) -> Round[M]:
        """Waits until enough members have entered."""
    @_call
    def request(self, *, wait: _Seconds | None = None) -> Ticket[Round[M], M]:
        """Enters now, to wait for the others later."""

class Round[M = Blocking](Hold[M]):
    """A round of a double barrier that this member is in. A release leaves without waiting."""

    @_call
    def leave(self) -> None:
        """Leaves, and waits until all members have left or died."""

class Queue[M = Blocking](_InMode[M]):
    """A queue. Items go out by priority, highest first, and then in the order in which they became ready."""

    @_call
    def put(
        self,
        data: _Data,
        *,
        priority: int | None = None,
        delay: _Seconds | None = None,
        bound: int | None = None,
        fence: Fence | None = None,
    ) -> None:
        """Adds an item, which is ready after `delay`. Raises `QueueFullError` if there are `bound` items."""
    @_call
    def take(self, *, wait: _Seconds | None = None) -> Delivery[M]:
        """Waits for an item."""
    @_call
    def request(self, *, wait: _Seconds | None = None) -> Ticket[Delivery[M], M]:
        """Asks for an item now, to wait for it later."""
    @_call
    def pop(self) -> Item | None:
        """Removes the first item for good, if one is ready."""
    @_call
    def counts(self) -> ItemCounts:
        """How many items it has, and how many consumers wait."""

class Delivery[M = Blocking](Hold[M]):
    """An item that was taken. It goes back to its place unless it is acknowledged."""

    @property
    def data(self) -> bytes: ...
    @property
    def put_ms(self) -> int: ...
    @property
    def returns(self) -> int:
        """How often it was taken before, and came back."""
    @_call
    def acknowledge(self) -> None:
        """Deletes the item. If this fails, another consumer may get it."""

class Counter[M = Blocking](_InMode[M]):
    """A signed 64-bit number that starts at 0."""

    @_call
    def get(self, *, local: bool = False) -> int:
        """Reads the value."""
    @_call
    def add(self, delta: int = 1, *, fence: Fence | None = None) -> int:
        """Adds to it, and gives the new value."""
    @_call
    def set(self, value: int, *, fence: Fence | None = None) -> CounterChange:
        """Sets it."""
    @_call
    def compare_and_set(self, expected: int, value: int, *, fence: Fence | None = None) -> CounterChange:
        """Sets it only if it is `expected`. It worked if the result's `before` is that."""
    @_call
    def watch(self) -> Subscription[int, M]:
        """The present value, then each change."""

class Group[M = Blocking](_InMode[M]):
    """A group, whose members each have an id and a status."""

    @_call
    def join(self, id: str, status: _Data = b"") -> Membership[M]:
        """Joins, in place of any member with the same id."""
    @_call
    def update(self, id: str, status: _Data) -> None:
        """Replaces a member's status, whoever joined as it."""
    @_call
    def members(self) -> list[GroupMember]:
        """All members, in order of id."""
    @_call
    def watch(self) -> Subscription[Roster[GroupMember], M]:
        """The present members, then each join, change and departure."""

class Membership[M = Blocking](Hold[M]):
    """A place in a group. It is taken again after an expired session, and lost only if it is removed."""

    @_call
    def update(self, status: _Data) -> None:
        """Replaces the status, now and in later sessions."""
    @_call
    def leave(self) -> None:
        """The same as `release`."""

class Answerer:
    def acknowledge(self) -> None: ...
    def reject(self, reason: str) -> None: ...

class Config[M = Blocking](_InMode[M]):
    """A named value with a history. A write with `if_revision` applies only at that one; 0 is no value."""

    @_call
    def publish(
        self,
        value: _Data,
        *,
        message: str | None = None,
        if_revision: int | None = None,
        acl: str | None = None,
        fence: Fence | None = None,
    ) -> int:
        """Publishes a value, and gives its revision."""
    @_call
    def get(self, *, revision: int | None = None, local: bool = False) -> Revision:
        """Reads the present value, or an earlier revision."""
    @_call
    def history(self) -> list[Revision]:
        """The revisions that are kept, oldest first."""
    @_call
    def rollback(
        self,
        revision: int,
        *,
        message: str | None = None,
        if_revision: int | None = None,
        fence: Fence | None = None,
    ) -> int:
        """Publishes the value of an earlier revision again, and gives the new revision."""
    @_call
    def delete(self, *, if_revision: int | None = None, fence: Fence | None = None) -> None:
        """Deletes the value, its history and its schema."""
    @_call
    def subscribe(
        self,
        *,
        subscriber_id: str | None = None,
        labels: Mapping[str, str] | None = None,
        cache_file: str | PathLike[str] | None = None,
    ) -> Subscription[ConfigUpdate, M]:
        """The present value, then each change. A gray release chooses by the id and the labels.

        `cache_file` keeps the last value that was not rejected. While no member can be reached, the first
        update comes from it and is stale.
        """
    @_call
    def start_gray(
        self,
        value: _Data,
        *,
        percent: int,
        labels: Mapping[str, str] | None = None,
        message: str | None = None,
        fence: Fence | None = None,
    ) -> None:
        """Gives a value to a percentage of the subscribers with these labels, until the next revision."""
    @_call
    def gray(self) -> tuple[Revision, Audience] | None:
        """The gray release that is under way."""
    @_call
    def promote_gray(self, *, message: str | None = None, fence: Fence | None = None) -> int:
        """Publishes the gray value to all, and gives its revision."""
    @_call
    def abort_gray(self, *, fence: Fence | None = None) -> None:
        """Sends those who have the gray value the published one again."""
    @_call
    def subscribers(self) -> dict[int, list[Subscriber] | Error]:
        """By each member's id, its subscribers, or why it did not tell."""
    @_call
    def wait_applied(self, revision: int, *, wait: _Seconds) -> Rollout:
        """Waits until every live subscriber has answered for the revision, or for this long."""
    @_call
    def wait_gray_applied(self, *, wait: _Seconds) -> Rollout:
        """The same for the gray release and its audience."""
    @_call
    def diff(self, since: int | None = None, up_to: int | None = None) -> str:
        """A unified diff, by default of the present revision against the one before."""
    @_call
    def set_schema(
        self,
        format: Literal["json", "yaml", "toml"] | None,
        json_schema: str = "",
        *,
        acl: str | None = None,
        fence: Fence | None = None,
    ) -> None:
        """Makes any later write of a value that does not fit fail. `None` allows any value again."""
    @_call
    def schema(self) -> Schema | None:
        """What the values must be."""

class Service[M = Blocking](_InMode[M]):
    """A service. Where it takes an instance, a `host:port` will do."""

    @_call
    def register(
        self, instance: Instance | str, *, check: Check | Callable[[], object] | None = None
    ) -> Registration[M]:
        """Registers an instance, in place of any with the same id.

        With a check, it gets traffic only while that passes. This does not wait for the first pass.
        """
    @_call
    def register_persistent(self, instance: Instance | str) -> str:
        """Registers an instance that stays until it is deregistered, and gives its id."""
    @_call
    def update(self, instance: Instance | str) -> None:
        """Replaces the address, metadata and weight of the instance with the same id."""
    @_call
    def drain(self, id: str) -> None:
        """Stops new work for an instance, also if it registers again. It stays listed."""
    @_call
    def undrain(self, id: str) -> None:
        """Gives an instance that drains work again."""
    @_call
    def deregister(self, id: str) -> None:
        """Removes an instance, whoever registered it."""
    @_call
    def report_load(self, id: str, load: int) -> None:
        """Tells of load that an instance has beside its picks. It counts until the next report."""
    @_call
    def instances(self) -> list[Instance]:
        """The healthy instances in order of id, each with its present load."""
    @_call
    def watch(self) -> Subscription[Roster[Instance], M]:
        """The present instances, then each change."""
    @_call
    def cache(self) -> ServiceCache[M]:
        """Returns once the cache has the present instances."""
    @_call
    def pick(self) -> Pick[M]:
        """Picks the instance with the least load for its weight, or raises `NoInstanceError`."""

class Registration[M = Blocking](Hold[M]):
    """An instance that is registered again after an expired session, and lost only if it is removed."""

    @property
    def id(self) -> str: ...
    @_call
    def update(self, instance: Instance | str) -> None:
        """Replaces the address, metadata and weight, now and in later sessions."""
    @_call
    def drain(self) -> None:
        """Stops new work for the instance, in later sessions too. The drain ends with this registration."""
    @_call
    def report_load(self, load: int) -> None:
        """Tells of load that the instance has beside its picks."""

class Pick[M = Blocking](Hold[M]):
    """An instance, and one unit of load on it until this is released."""

    @property
    def instance(self) -> Instance: ...

class ServiceCache[M = Blocking](Resource[M]):
    """A service's instances. Through an outage it has the last good list."""

    def instances(self) -> dict[str, Instance]:
        """By id. It never waits."""
    @_call
    def changed(self, timeout: _Seconds | None = None) -> None:
        """Waits until the instances have changed since it last returned, or raises `TimeoutError`."""

# The rest serves the package's own modules.

def connect(is_async: bool, servers: str | None, **options: Unpack[ConnectOptions]) -> object: ...

class Call:
    def poll(self, doorbell: Doorbell, key: int) -> bool: ...
    def result(self) -> Any: ...
    def cancel(self) -> None: ...

class CheckRuns:
    def after(self, last: int) -> Any: ...
    def finish(self, number: int, failure: str | None) -> None: ...

class Doorbell:
    def fileno(self) -> int: ...
    def answer(self) -> list[int]: ...

class Logs:
    def __iter__(self) -> Self: ...
    def __next__(self) -> tuple[int, str]: ...
    def end(self) -> None: ...
