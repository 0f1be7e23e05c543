//! For how long a connection may answer.
//!
//! A ZooKeeper client takes any reply as proof of its session, for two thirds of the timeout. Reads are local,
//! so a member that is cut off could keep a client that sure after its locks have passed on. So a reply leaves
//! only if a quorum confirmed the session within the last quarter of the timeout.

use std::time::Duration;

use latchd_core::{Attachment, Error};
use latchd_replica::Link;
use tokio::time::{Instant, timeout_at};

#[derive(Clone, Copy)]
pub(super) struct Lease {
    /// The session cannot expire before its timeout has passed, counted from here.
    confirmed: Instant,
    timeout: Duration,
}

impl Lease {
    pub fn new(confirmed: Instant, timeout: Duration) -> Self {
        Self { confirmed, timeout }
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
        timeout_at(deadline, Self::obtain(link, by)).await.unwrap_or(Err(Error::NoQuorum))
    }

    pub async fn obtain(link: &Link, by: Attachment) -> Result<Self, Error> {
        loop {
            let asked = Instant::now();
            let lease = Self::new(asked, link.heartbeat(by).await?);
            if lease.allows_replies() {
                return Ok(lease);
            }
        }
    }
}
