//! For how long a client may rely on its session after a quorum has confirmed it.
//!
//! Some clients are told, as a validity. ZooKeeper's are not: they take any reply as proof of the session, for two
//! thirds of the timeout. Their reads are local, so a member that is cut off could keep one that sure after its
//! locks have passed on. So a reply leaves only if a quorum confirmed the session within the last quarter of the
//! timeout.

use std::time::Duration;

use latchd_core::{Attachment, Error};
use latchd_replica::Link;
use tokio::time::{Instant, timeout_at};

/// What a client is told, counted from when it sent its heartbeat. A tenth is kept back for clocks that run at
/// different speeds.
pub(crate) fn validity(timeout: Duration) -> Duration {
    timeout - timeout / 10
}

#[derive(Clone, Copy)]
pub(crate) struct Confirmation {
    /// The session cannot expire before its timeout has passed, counted from here.
    confirmed: Instant,
    pub timeout: Duration,
}

impl Confirmation {
    pub(super) fn new(confirmed: Instant, timeout: Duration) -> Self {
        Self { confirmed, timeout }
    }

    pub async fn heartbeat(link: &Link, by: Attachment) -> Result<Self, Error> {
        // Before the round, since the leader restarts the session's clock at some time during it.
        let asked = Instant::now();
        Ok(Self::new(asked, link.heartbeat(by).await?))
    }

    pub fn allows_replies(self) -> bool {
        self.confirmed.elapsed() <= self.timeout / 4
    }

    /// Early enough that a busy client's replies never wait.
    pub fn is_due(self) -> bool {
        self.confirmed.elapsed() > self.timeout / 8
    }

    /// Fails when the client must stop relying on this member. Some clients, with requests always under way,
    /// never notice silence by themselves.
    pub async fn renew(self, link: &Link, by: Attachment) -> Result<Self, Error> {
        let deadline = (self.confirmed + self.timeout * 2 / 3).max(Instant::now() + self.timeout / 3);
        let renewal = async { Self::heartbeat(link, by).await?.fit_for_replies(link, by).await };
        timeout_at(deadline, renewal).await.unwrap_or(Err(Error::NoQuorum))
    }

    /// A round that was slow gives a confirmation that is too old already, so another is needed.
    pub async fn fit_for_replies(mut self, link: &Link, by: Attachment) -> Result<Self, Error> {
        while !self.allows_replies() {
            self = Self::heartbeat(link, by).await?;
        }
        Ok(self)
    }
}
