//! What can go wrong, and what then became of the request.

use latchd_proto::v1::{self, Failure};

/// The result of anything that this crate does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What became of a request that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It was refused and changed nothing. The same request would be refused again.
    Rejected,
    /// It changed nothing, and is safe to send again.
    NotApplied,
    /// It may have taken effect. Read before you write again.
    Unknown,
}

macro_rules! kinds {
    ($($(#[$doc:meta])+ $kind:ident = $reason:literal,)+) => {
        /// The cause of an [`Error`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[$doc])+ $kind,)+
            /// A cause that this version does not know: see [`Error::reason`].
            Other,
        }

        impl ErrorKind {
            fn from_reason(reason: &str) -> Self {
                match reason {
                    $($reason => Self::$kind,)+
                    _ => Self::Other,
                }
            }

            fn reason(self) -> &'static str {
                match self {
                    $(Self::$kind => $reason,)+
                    Self::Other => "OTHER",
                }
            }
        }
    };
}

kinds! {
    /// The node, or its parent, does not exist.
    NoNode = "NO_NODE",
    /// The node exists already.
    NodeExists = "NODE_EXISTS",
    /// The node has children. Delete them first, or delete recursively.
    NotEmpty = "NOT_EMPTY",
    /// The version or revision is not the one expected. Read again.
    BadVersion = "BAD_VERSION",
    /// The path or name is malformed.
    BadPath = "BAD_PATH",
    /// An argument or a setting is malformed.
    BadArgument = "BAD_ARGUMENT",
    /// The ACL is malformed, or names the caller when the caller is not logged in.
    InvalidAcl = "INVALID_ACL",
    /// The node's ACL does not allow this.
    NoAuth = "NO_AUTH",
    /// The server refused the credentials.
    AuthFailed = "AUTH_FAILED",
    /// The server wants credentials: see [`Builder::digest`](crate::Builder::digest).
    AuthRequired = "AUTH_REQUIRED",
    /// A value, a request or a reply is over the limit that the message names.
    TooLarge = "TOO_LARGE",
    /// A count is at the limit that the message names.
    Limit = "LIMIT",
    /// The hold that guards this write has passed on.
    Fenced = "FENCED",
    /// The history no longer has that revision.
    NoRevision = "NO_REVISION",
    /// An ephemeral node cannot have children.
    NoChildrenForEphemerals = "NO_CHILDREN_FOR_EPHEMERALS",
    /// The service has no instance.
    NoInstance = "NO_INSTANCE",
    /// Another holds it, and the wait ran out.
    NotAcquired = "NOT_ACQUIRED",
    /// The path is in use as another kind of lock. The message says which.
    WrongKind = "WRONG_KIND",
    /// The semaphore or the double barrier is in use with another size.
    WrongSize = "WRONG_SIZE",
    /// An owner that reads cannot also write. Release the read lock first.
    UpgradeRefused = "UPGRADE_REFUSED",
    /// The queue is at the bound that the put named.
    QueueFull = "QUEUE_FULL",
    /// The config has no gray release under way.
    NoGrayRelease = "NO_GRAY_RELEASE",
    /// The value does not fit its config's schema. The message has the line and the cause.
    BadValue = "BAD_VALUE",
    /// The config changed while a value was being checked against its schema. Send the request again.
    SchemaRace = "SCHEMA_RACE",
    /// This is an admin call: log in as the admin.
    NotAdmin = "NOT_ADMIN",
    /// The session has no such hold.
    NotHolder = "NOT_HOLDER",
    /// Someone deleted or replaced the hold's node.
    Lost = "LOST",
    /// The session ended, or could not be renewed in time. The client goes on with a new one.
    SessionExpired = "SESSION_EXPIRED",
    /// This needs a session, and the client was built without one.
    NoSession = "NO_SESSION",
    /// The server's disk is full.
    DiskFull = "DISK_FULL",
    /// It was not applied before the connection broke, and later requests were.
    Overtaken = "OVERTAKEN",
    /// The member is starting, or catching up.
    NotReady = "NOT_READY",
    /// The member cannot reach a majority.
    NoQuorum = "NO_QUORUM",
    /// The server cannot tell whether the write took effect.
    OutcomeUnknown = "OUTCOME_UNKNOWN",
    /// The connection broke.
    ConnectionLost = "CONNECTION_LOST",
    /// No member served the client within the connect timeout.
    Unavailable = "UNAVAILABLE",
    /// The client was closed.
    Closed = "CLOSED",
    /// The server's reply could not be decoded.
    BadReply = "BAD_REPLY",
}

/// A failure: its cause, what became of the request, and a message for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    reason: Box<str>,
    outcome: Outcome,
    message: Box<str>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, outcome: Outcome, message: impl Into<Box<str>>) -> Self {
        Self { reason: kind.reason().into(), outcome, message: message.into() }
    }

    pub(crate) fn rejected(kind: ErrorKind, message: impl Into<Box<str>>) -> Self {
        Self::new(kind, Outcome::Rejected, message)
    }

    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, Outcome::NotApplied, "the client is closed")
    }

    pub(crate) fn connection_lost(message: impl Into<Box<str>>) -> Self {
        Self::new(ErrorKind::ConnectionLost, Outcome::Unknown, message)
    }

    pub(crate) fn with_outcome(&self, outcome: Outcome) -> Self {
        Self { outcome, ..self.clone() }
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::from_reason(&self.reason)
    }

    /// The cause as the gRPC contract spells it, such as `NO_NODE`.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What became of the request.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let outcome = match failure.outcome() {
            v1::Outcome::Rejected => Outcome::Rejected,
            v1::Outcome::NotApplied => Outcome::NotApplied,
            v1::Outcome::Unknown | v1::Outcome::Unspecified => Outcome::Unknown,
        };
        Self { reason: failure.reason.into(), outcome, message: failure.message.into() }
    }
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        match std::error::Error::source(&status) {
            Some(cause) => Self::connection_lost(root_cause(cause)),
            None => Failure::from(status).into(),
        }
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::new(ErrorKind::BadReply, Outcome::Unknown, format!("the server's reply is malformed: {error}"))
    }
}

/// The outer layers of a transport error say only "transport error".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
