"""The exceptions that calls raise."""

from enum import Enum, auto
from typing import ClassVar


class Outcome(Enum):
    """What became of a request that failed."""

    REJECTED = auto()
    """Nothing changed, and the same request would fail again."""
    NOT_APPLIED = auto()
    """Nothing changed. It is safe to send again."""
    UNKNOWN = auto()
    """The write may have applied. Read before you write again."""


class Error(Exception):
    """A call failed. The common reasons have subclasses."""

    reason: str
    """The cause as the gRPC contract spells it, such as `NO_NODE`."""
    outcome: Outcome

    _by_reason: ClassVar[dict[str, type[Error]]] = {}

    def __init__(self, message: str, reason: str, outcome: Outcome) -> None:
        # All go into `args`, so that the error can be pickled, as multiprocessing does.
        super().__init__(message, reason, outcome)
        self.reason = reason
        self.outcome = outcome

    def __init_subclass__(cls, reasons: tuple[str, ...] = ()) -> None:
        Error._by_reason.update(dict.fromkeys(reasons, cls))

    def __str__(self) -> str:
        return str(self.args[0])


class LostError(Error):
    """A hold was lost. The reason says how: `SESSION_EXPIRED`, `LOST` or `CLOSED`."""


class NotAcquiredError(Error, reasons=("NOT_ACQUIRED",)):
    """The `wait` ran out."""


class NoNodeError(Error, reasons=("NO_NODE",)):
    """The node, or its parent, does not exist."""


class NodeExistsError(Error, reasons=("NODE_EXISTS",)):
    """The node exists already."""


class NotEmptyError(Error, reasons=("NOT_EMPTY",)):
    """The node has children."""


class BadVersionError(Error, reasons=("BAD_VERSION",)):
    """The version or revision is not the one expected."""


class FencedError(Error, reasons=("FENCED",)):
    """The hold that guards this write has passed on."""


class QueueFullError(Error, reasons=("QUEUE_FULL",)):
    """The queue is at the bound that the put named."""


class NoInstanceError(Error, reasons=("NO_INSTANCE",)):
    """The service has no instance."""


class BadArgumentError(Error, ValueError, reasons=("BAD_ARGUMENT", "BAD_PATH", "INVALID_ACL")):
    """An argument or a setting is malformed."""


class BadValueError(Error, ValueError, reasons=("BAD_VALUE",)):
    """The value does not fit its config's schema. The message has the line and the cause."""


class AuthError(Error, reasons=("NO_AUTH", "AUTH_FAILED", "AUTH_REQUIRED", "NOT_ADMIN")):
    """The login was refused or is missing, or does not allow this."""


class SessionExpiredError(Error, reasons=("SESSION_EXPIRED",)):
    """The session ended during the call. The client goes on with a new one."""


class UnavailableError(Error, reasons=("UNAVAILABLE", "CONNECTION_LOST", "NO_QUORUM", "NOT_READY")):
    """No member serves the client."""


class ClosedError(Error, reasons=("CLOSED",)):
    """The client or the subscription was closed, or belongs to the parent process."""


def for_reason(message: str, reason: str, outcome: str) -> Error:
    return Error._by_reason.get(reason, Error)(message, reason, Outcome[outcome])


def for_loss(message: str, reason: str, outcome: str) -> LostError:
    return LostError(message, reason, Outcome[outcome])
