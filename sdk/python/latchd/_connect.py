"""The options of a connection."""

from collections.abc import Sequence
from datetime import timedelta
from os import PathLike
from typing import TypedDict, Unpack, cast

from latchd import _native


class ConnectOptions(TypedDict, total=False):
    """What is absent or None comes from its `LATCHD_*` variable, if it has one."""

    session_timeout: float | timedelta | None
    """How long holds outlive a silent client: 10 s by default."""
    connect_timeout: float | timedelta | None
    """How long to look for a member: 5 s by default."""
    logins: Sequence[tuple[str, str]] | None
    """Users and their passwords."""
    cacert: str | PathLike[str] | None
    """Turns TLS on: a PEM file of the authorities to trust."""
    cert: str | PathLike[str] | None
    """A PEM file of the client's certificate, for mutual TLS."""
    key: str | PathLike[str] | None
    """A PEM file of that certificate's key, unless `cert` has it too."""
    server_name: str | None
    """The name in the members' certificates, if it is not their host."""
    only_given_servers: bool | None
    """Learn no other members, as behind a proxy."""
    in_order: bool
    """Try the servers in the order given, rather than at random."""
    without_session: bool
    """For readers: connecting costs the cluster no write, and nothing can be held."""
    allow_offline: bool
    """Give a client even if no member serves, so that a subscriber can start from its `cache_file`."""
    default_acl: str | None
    """The ACL of all that the client creates: open by default."""


def connect(servers: str | None = None, **options: Unpack[ConnectOptions]) -> _native.Client:
    """Connects to one of `servers`, given as `host:port,host:port`. The default is `LATCHD_SERVER`."""
    return cast(_native.Client, _native.connect(False, servers, **options))
