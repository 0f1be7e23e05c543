//! What the engine knows of a hold, from the server's replies.

use std::time::Duration;

use bytes::Bytes;
use latchd_proto::v1::reply::Kind;
use tokio::sync::watch;

use super::clock::Moment;
use crate::error::{Error, ErrorKind, Result};

/// How a hold stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldState {
    /// It is yours.
    Held,
    /// The connection is down. Nobody else is granted it before it is reported lost, but the client
    /// would not hear if its node were deleted.
    Suspended,
    /// It is gone for good.
    Lost,
}

#[derive(Default)]
pub(super) struct Progress {
    pub(super) is_queued: bool,
    pub(super) grant: Option<Bytes>,
    pub(super) is_suspended: bool,
    pub(super) is_asked: bool,
    pub(super) end: Option<Error>,
}

impl Progress {
    pub fn state(&self) -> HoldState {
        match (&self.end, self.is_suspended) {
            (Some(_), _) => HoldState::Lost,
            (None, true) => HoldState::Suspended,
            (None, false) => HoldState::Held,
        }
    }
}

/// The engine's end of a hold.
pub struct HoldListener {
    pub(super) progress: watch::Sender<Progress>,
    pub(super) asked_at: Moment,
    /// As of the start of this stream.
    pub(super) waited_ms: u64,
}

impl HoldListener {
    /// Rounded down, so that no wait ends early.
    pub fn note_time_waited(&mut self) {
        self.waited_ms = self.asked_at.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
    }

    pub fn is_granted(&self) -> bool {
        self.progress.borrow().grant.is_some()
    }

    pub fn receive(&self, kind: Kind, response: Bytes) -> Result<()> {
        let is_granted = self.is_granted();
        match kind {
            Kind::Item => self.progress.send_modify(|progress| {
                progress.grant.get_or_insert(response);
                progress.is_suspended = false;
            }),
            Kind::Waiting if !is_granted => self.progress.send_modify(|progress| progress.is_queued = true),
            Kind::Asked => self.progress.send_modify(|progress| progress.is_asked = true),
            Kind::Waiting | Kind::Last => {
                return Err(Error::rejected(ErrorKind::Lost, "the server no longer has this hold"));
            }
        }
        Ok(())
    }

    pub fn suspend(&self) {
        self.progress.send_if_modified(|progress| !std::mem::replace(&mut progress.is_suspended, true));
    }

    pub fn end(self, error: Error) {
        self.progress.send_modify(|progress| progress.end = Some(error));
    }
}

/// Rounded up, since 0 would mean "only try".
pub fn milliseconds(time: Duration) -> u64 {
    time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}
