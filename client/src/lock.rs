//! A fair, reentrant lock.

use std::convert::identity;
use std::time::Duration;

use latchd_proto::v1::{AcquireRequest, InspectLockRequest, InspectLockResponse};

use crate::{Acl, Claim, Client, ErrorKind, Guard, Result, Ticket};

/// A lock that is held.
pub type LockGuard = Guard<Claim>;

/// A lock, by its path. Each acquire excludes all others, also those of the same client, unless
/// they name the same [`owner`](Self::owner).
#[derive(Clone, Debug)]
#[must_use]
pub struct Lock {
    client: Client,
    request: AcquireRequest,
    wait: Option<Duration>,
}

impl Client {
    /// The lock at `path`. Its parents are created as needed, and go again when empty.
    pub fn lock(&self, path: impl Into<String>) -> Lock {
        let request = AcquireRequest { path: path.into(), acl: self.default_acl(), ..Default::default() };
        Lock { client: self.clone(), request, wait: None }
    }
}

impl Lock {
    /// Acquires with the same owner on one client re-enter. The lock is free once all are released.
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.request.owner = owner.into();
        self
    }

    /// Tells those who inspect the lock who this is.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.request.label = label.into();
        self
    }

    /// The ACL of the claim, and of any parent that has to be created.
    pub fn acl(mut self, acl: Acl) -> Self {
        self.request.acl = acl.into();
        self
    }

    /// Fails with `NotAcquired` after this long in line, rather than waiting for ever.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = Some(wait);
        self
    }

    /// Waits for the lock. Dropping the future leaves the line.
    pub async fn acquire(&self) -> Result<LockGuard> {
        self.request().granted().await
    }

    /// Takes the lock only if it is free.
    pub async fn try_acquire(&self) -> Result<Option<LockGuard>> {
        match self.ticket(Some(Duration::ZERO)).granted().await {
            Err(error) if error.kind() == ErrorKind::NotAcquired => Ok(None),
            result => result.map(Some),
        }
    }

    /// Joins the line now, to wait for the grant later.
    pub fn request(&self) -> Ticket<Claim> {
        self.ticket(self.wait)
    }

    /// The holder and the waiters, in order.
    pub async fn inspect(&self) -> Result<InspectLockResponse> {
        self.client.read(InspectLockRequest { path: self.request.path.clone() }, identity).await
    }

    fn ticket(&self, wait: Option<Duration>) -> Ticket<Claim> {
        let request = self.request.clone();
        let request = move |wait_ms| AcquireRequest { wait_ms, ..request.clone() };
        self.client.engine.hold(wait, request, Claim::on(&self.request.path))
    }
}
