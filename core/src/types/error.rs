//! Every way in which a request can fail, whichever protocol it came by.

use std::fmt;

use super::path::{InvalidPath, Path};
use super::permissions::Permissions;

/// Locks of different kinds would not exclude each other, so a path has one at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    Mutex,
    ReadWrite,
    Semaphore,
}

impl fmt::Display for LockKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mutex => "a plain lock",
            Self::ReadWrite => "a read-write lock",
            Self::Semaphore => "a semaphore",
        })
    }
}

/// What became of a request that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Rejected,
    /// Safe to send again.
    NotApplied,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("there is no node {0}")]
    NoNode(Path),
    #[error("the node {0} already exists")]
    NodeExists(Path),
    #[error("the node {0} has children")]
    NotEmpty(Path),
    #[error("the node {path} is not at version {expected}")]
    BadVersion { path: Path, expected: i32 },
    #[error("the node {0} is ephemeral, and cannot have children")]
    NoChildrenForEphemerals(Path),
    #[error("the ACL of {path} does not give you {needed}")]
    NoAuth { path: Path, needed: Permissions },
    #[error("invalid ACL: {0}")]
    InvalidAcl(String),
    #[error("invalid path: {0}")]
    BadPath(String),
    #[error("{0}")]
    BadArgument(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Limit(String),
    #[error("this needs a session, or `lease_ms` if the request has that field")]
    NoSession,
    #[error("the session has expired or was closed")]
    SessionExpired,
    #[error("the session was resumed on another connection")]
    SessionMoved,
    #[error("the session has no such hold")]
    NotHolder,
    #[error("not acquired: the wait ran out, or the request was withdrawn")]
    NotAcquired,
    #[error("lost: the node {0} was deleted or replaced, or may no longer be read")]
    Lost(Path),
    #[error("fenced: token {token} does not hold {path}")]
    Fenced { path: Path, token: u64 },
    #[error("the history of {path} has no revision {revision}")]
    NoRevision { path: Path, revision: i32 },
    #[error("{0} has no instance to pick")]
    NoInstance(Path),
    #[error("the request id was used before, and its result is forgotten")]
    Forgotten,
    #[error("the request was not applied, and later ones of its session were: send it as a new request")]
    Overtaken,
    #[error("this member is not ready: {0}")]
    NotReady(String),
    #[error("this member lost touch with a quorum before it knew the outcome")]
    NoQuorum,
    #[error("the server's disk is full: writes resume when there is room")]
    DiskFull,
    #[error("the server has too many requests in flight: try again")]
    Overloaded,
    #[error("{path} is in use as {present}: take it as one, since two kinds would not exclude each other")]
    WrongKind { path: Path, present: LockKind },
    #[error("this owner reads {0}, and would wait for itself to write: release the read lock first")]
    Upgrade(Path),
    #[error("{path} is in use with a size of {present}, not {asked}")]
    WrongSize { path: Path, present: u32, asked: u32 },
    #[error("{path} is full: it has {bound} items or more")]
    Full { path: Path, bound: u32 },
    #[error("{0} has no gray release")]
    NoGrayRelease(Path),
    #[error(
        "{0} is in use by a lock of another library or kind, and the two would not exclude each other: \
         give each path to one"
    )]
    MixedLocks(Path),
    #[error("a later copy of this request has taken its place, and will be answered")]
    Superseded,
    #[error("{0}")]
    BadValue(String),
    #[error("{0} changed while a value was being checked against its schema: send the request again")]
    SchemaRace(Path),
}

impl From<InvalidPath> for Error {
    fn from(InvalidPath(why): InvalidPath) -> Self {
        Self::BadPath(why)
    }
}

impl Error {
    pub fn class(&self) -> Class {
        match self {
            Self::NotReady(_) | Self::DiskFull | Self::Overloaded | Self::SessionMoved => Class::NotApplied,
            Self::Overtaken | Self::SchemaRace(_) => Class::NotApplied,
            Self::Forgotten | Self::NoQuorum | Self::Superseded => Class::Unknown,
            _ => Class::Rejected,
        }
    }

    /// The length of the path or the text that it carries.
    pub(crate) fn quoted_len(&self) -> usize {
        use Error::*;
        match self {
            NoNode(path)
            | NodeExists(path)
            | NotEmpty(path)
            | NoChildrenForEphemerals(path)
            | Lost(path)
            | NoInstance(path)
            | Upgrade(path)
            | NoGrayRelease(path)
            | MixedLocks(path)
            | SchemaRace(path)
            | BadVersion { path, .. }
            | NoAuth { path, .. }
            | Fenced { path, .. }
            | NoRevision { path, .. }
            | WrongKind { path, .. }
            | WrongSize { path, .. }
            | Full { path, .. } => path.as_str().len(),
            InvalidAcl(why) | BadPath(why) | BadArgument(why) | TooLarge(why) | Limit(why)
            | NotReady(why) | BadValue(why) => why.len(),
            NoSession | SessionExpired | SessionMoved | NotHolder | NotAcquired | Forgotten | Overtaken
            | NoQuorum | DiskFull | Overloaded | Superseded => 0,
        }
    }

    pub fn malformed(cause: impl std::fmt::Display) -> Self {
        Self::BadArgument(format!("the request is malformed: {cause}"))
    }

    pub fn check_size(what: &str, bytes: usize, limit: usize) -> Result<(), Self> {
        if bytes > limit {
            return Err(Self::TooLarge(format!("{what} has {bytes} bytes, and the limit is {limit}")));
        }
        Ok(())
    }

    /// Refuses to go on from `count` to one more than `limit`.
    pub fn check_room(what: &str, count: usize, limit: usize) -> Result<(), Self> {
        if count >= limit {
            return Err(Self::Limit(format!("the limit of {limit} {what} is reached")));
        }
        Ok(())
    }
}
