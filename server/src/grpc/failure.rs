//! The code, the reason and the outcome that each error has on the wire.

use latchd_core::{Class, Error};
use latchd_proto::v1::{Failure, Outcome};
use latchd_replica::AdminError;
use tonic::Code;

use crate::AccessError;
use crate::request_metrics::note_limit;

/// A message may quote the request. A typed call has it twice in its trailers, once escaped, and stubs
/// take only 8 KiB of those.
const MESSAGE_BYTES: usize = 1024;

pub(crate) fn failure(code: Code, reason: &str, outcome: Outcome, message: impl ToString) -> Failure {
    Failure {
        code: code.into(),
        reason: reason.to_owned(),
        outcome: outcome.into(),
        message: shortened(message.to_string()),
    }
}

fn shortened(message: String) -> String {
    if message.len() <= MESSAGE_BYTES {
        return message;
    }
    let start = message.floor_char_boundary(MESSAGE_BYTES / 2);
    let end = message.ceil_char_boundary(message.len() - MESSAGE_BYTES / 2);
    format!("{}...{}", &message[..start], &message[end..])
}

pub(crate) trait IntoFailure {
    fn into_failure(self) -> Failure;
}

impl IntoFailure for Error {
    fn into_failure(self) -> Failure {
        note_limit(&self);
        let (code, reason) = match self {
            Self::NoNode(_) => (Code::NotFound, "NO_NODE"),
            Self::NodeExists(_) => (Code::AlreadyExists, "NODE_EXISTS"),
            Self::NotEmpty(_) => (Code::FailedPrecondition, "NOT_EMPTY"),
            Self::BadVersion { .. } => (Code::Aborted, "BAD_VERSION"),
            Self::NoChildrenForEphemerals(_) => (Code::FailedPrecondition, "NO_CHILDREN_FOR_EPHEMERALS"),
            Self::NoAuth { .. } => (Code::PermissionDenied, "NO_AUTH"),
            Self::InvalidAcl(_) => (Code::InvalidArgument, "INVALID_ACL"),
            Self::BadPath(_) => (Code::InvalidArgument, "BAD_PATH"),
            Self::BadArgument(_) => (Code::InvalidArgument, "BAD_ARGUMENT"),
            Self::TooLarge(_) => (Code::InvalidArgument, "TOO_LARGE"),
            Self::Limit(_) => (Code::ResourceExhausted, "LIMIT"),
            Self::NoSession => (Code::FailedPrecondition, "NO_SESSION"),
            Self::SessionExpired => (Code::FailedPrecondition, "SESSION_EXPIRED"),
            Self::SessionMoved => (Code::Aborted, "SESSION_MOVED"),
            Self::NotHolder => (Code::FailedPrecondition, "NOT_HOLDER"),
            Self::NotAcquired => (Code::Aborted, "NOT_ACQUIRED"),
            Self::Lost(_) => (Code::Aborted, "LOST"),
            Self::Fenced { .. } => (Code::FailedPrecondition, "FENCED"),
            Self::NoRevision { .. } => (Code::NotFound, "NO_REVISION"),
            Self::NoInstance(_) => (Code::NotFound, "NO_INSTANCE"),
            Self::Overtaken => (Code::Aborted, "OVERTAKEN"),
            Self::Forgotten | Self::Superseded => (Code::Unknown, "OUTCOME_UNKNOWN"),
            Self::NotReady(_) => (Code::Unavailable, "NOT_READY"),
            // Not UNAVAILABLE, which stubs and proxies retry by themselves.
            Self::NoQuorum => (Code::Unknown, "NO_QUORUM"),
            Self::DiskFull => (Code::ResourceExhausted, "DISK_FULL"),
            Self::Overloaded => (Code::Unavailable, "TOO_MANY_REQUESTS"),
            Self::WrongKind { .. } | Self::MixedLocks(_) => (Code::FailedPrecondition, "WRONG_KIND"),
            Self::Upgrade(_) => (Code::FailedPrecondition, "UPGRADE_REFUSED"),
            Self::WrongSize { .. } => (Code::FailedPrecondition, "WRONG_SIZE"),
            Self::Full { .. } => (Code::ResourceExhausted, "QUEUE_FULL"),
            Self::BadValue(_) => (Code::InvalidArgument, "BAD_VALUE"),
            Self::SchemaRace(_) => (Code::Aborted, "SCHEMA_RACE"),
            Self::NoGrayRelease(_) => (Code::FailedPrecondition, "NO_GRAY_RELEASE"),
        };
        let outcome = match self.class() {
            Class::Rejected => Outcome::Rejected,
            Class::NotApplied => Outcome::NotApplied,
            Class::Unknown => Outcome::Unknown,
        };
        failure(code, reason, outcome, self)
    }
}

impl IntoFailure for AccessError {
    fn into_failure(self) -> Failure {
        let (code, reason) = match self {
            Self::Anonymous => (Code::Unauthenticated, "AUTH_REQUIRED"),
            Self::MalformedLogin | Self::WrongLogin | Self::LoginTooLarge | Self::TooManyFailures => {
                (Code::Unauthenticated, "AUTH_FAILED")
            }
            Self::NotAdmin | Self::NotOwner => (Code::PermissionDenied, "NOT_ADMIN"),
        };
        failure(code, reason, Outcome::Rejected, self)
    }
}

impl IntoFailure for AdminError {
    fn into_failure(self) -> Failure {
        match self {
            Self::Refused(_) => failure(Code::FailedPrecondition, "REFUSED", Outcome::Rejected, self),
            Self::NoLeader => failure(Code::Unavailable, "NOT_READY", Outcome::NotApplied, self),
            Self::Interrupted(_) => failure(Code::Unknown, "OUTCOME_UNKNOWN", Outcome::Unknown, self),
        }
    }
}

pub(super) fn shutting_down(outcome: Outcome) -> Failure {
    let code = if outcome == Outcome::NotApplied { Code::Unavailable } else { Code::Unknown };
    failure(code, "SHUTTING_DOWN", outcome, "this member is shutting down: go on at another")
}
