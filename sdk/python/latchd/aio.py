"""The asyncio API. Its client is a `latchd.Client[latchd.Async]`, whose calls are awaited."""

from typing import Unpack, cast

from latchd import _native
from latchd._asyncio import Pending
from latchd._connect import ConnectOptions
from latchd._values import Async

__all__ = ["Pending", "connect"]


def connect(servers: str | None = None, **options: Unpack[ConnectOptions]) -> Pending[_native.Client[Async]]:
    """As `latchd.connect`, for `await` or `async with`."""
    return cast(Pending[_native.Client[Async]], _native.connect(True, servers, **options))
