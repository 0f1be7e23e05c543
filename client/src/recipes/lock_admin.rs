//! Who holds and who waits, and how to make a holder let go.

use std::convert::identity;

use latchd_proto::v1::{AskRequest, ForceReleaseRequest, InspectLockRequest, ListLocksRequest, LockState};

use crate::{Client, Lock, Result};

/// These work on a path with any kind of lock, and on a latch.
impl Lock {
    /// The holders and the waiters, in order.
    pub async fn inspect(&self) -> Result<LockState> {
        self.client.read(InspectLockRequest { path: self.kind.0.clone() }, identity).await
    }

    /// Asks the holders to let go, which they hear through [`Guard::asked`](crate::Guard::asked), and gives
    /// their claims' nodes. If the path is itself a claim's node, only that one is asked.
    pub async fn ask_to_release(&self) -> Result<Vec<String>> {
        self.client.write(AskRequest { path: self.kind.0.clone() }, |claims| claims.nodes).await
    }

    /// The same for taking their claims away, though they may still be at work. It is an admin call.
    pub async fn force_release(&self) -> Result<Vec<String>> {
        self.client.write(ForceReleaseRequest { path: self.kind.0.clone() }, |claims| claims.nodes).await
    }
}

impl Client {
    /// The locks and latches in use at or below `under`, each with its first ten holders and waiters.
    pub async fn locks(&self, under: &str) -> Result<Vec<LockState>> {
        self.all_pages(
            |after| ListLocksRequest { under: under.to_owned(), after },
            |page| (page.locks, page.next),
        )
        .await
    }
}
