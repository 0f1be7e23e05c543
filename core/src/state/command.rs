//! All that the state machine can be told to do.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::condition::Condition;
use super::import::Import;
use super::step::Step;
use crate::tree::{Attempt, LinkId, TakenItems};
use crate::types::{Attachment, Caller, HoldId, Password, Path, RequestId, SessionId, Zxid};

#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "the large one is the common one")]
pub enum Command {
    Write(Write),
    /// A unary call's request for a hold. If it has to wait, it is noted as waiting on that link.
    Acquire {
        write: Write,
        attempt: Attempt,
        link: LinkId,
        /// What its grant needs, once each of its claims holds.
        granted_if: Vec<Condition>,
    },
    /// Does nothing unless `attempt` is still the hold's latest.
    ChangeWait {
        by: Attachment,
        hold: HoldId,
        attempt: Attempt,
        change: WaitChange,
    },
    /// Gives a hold back. If its request has not arrived yet, that will be refused.
    Release {
        by: Attachment,
        request: Option<RequestId>,
        answered_below: RequestId,
        hold: HoldId,
        taken: TakenItems,
    },
    /// Runs steps for a hold that is still as it was at `since`. What they take, if anything, replaces
    /// what it had.
    Exchange {
        write: Write,
        hold: HoldId,
        since: Zxid,
    },
    /// The new session's id is the zxid of the outcome, and its epoch is 0.
    OpenSession {
        password: Password,
        timeout: Duration,
        address: Option<IpAddr>,
    },
    /// Starts a new attachment, whose epoch is the zxid of the outcome.
    ResumeSession {
        session: SessionId,
        password: Password,
        address: Option<IpAddr>,
    },
    CloseSession(Attachment),
    Import(Attachment, Import),

    // Only a leader proposes the rest.
    ExpireSession(SessionId),
    NoteSilence(SessionId, Duration),
    /// Deletes a container or a TTL node, or moves a due item to its queue, if it is still as it was when its time
    /// had come.
    Reap {
        path: Path,
        last_change: Zxid,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitChange {
    /// A new attempt waits on this link. With none, its caller is on a stream or is about to be answered.
    Adopt(Attempt, Option<LinkId>),
    Abandon,
    Withdraw,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub caller: Arc<Caller>,
    pub by: Option<Attachment>,
    /// With an id and a session, the write takes effect once however often it is sent.
    pub request: Option<RequestId>,
    /// The session's results below this id may be forgotten.
    pub answered_below: RequestId,
    pub steps: SmallVec<Step, 1>,
}

impl Command {
    /// A release that the server makes for a caller, and so has no request id.
    pub fn unnumbered_release(by: Attachment, hold: HoldId, taken: TakenItems) -> Self {
        Self::Release { by, request: None, answered_below: RequestId(0), hold, taken }
    }

    /// The steps that a client asked for, if it is a write.
    pub fn write(&self) -> Option<&Write> {
        match self {
            Self::Write(write) | Self::Acquire { write, .. } => Some(write),
            _ => None,
        }
    }

    pub fn write_mut(&mut self) -> Option<&mut Write> {
        match self {
            Self::Write(write) | Self::Acquire { write, .. } => Some(write),
            _ => None,
        }
    }

    /// Whether it may need more memory. The others are let through when space has run out.
    pub fn grows(&self) -> bool {
        matches!(self, Self::Import(_, Import::Add(_)))
            || self.write().is_some_and(|write| write.steps.iter().any(Step::grows))
    }
}
