//! What all kinds of lock share, and the plain one.

use std::time::Duration;

use latchd_proto::Method;
use latchd_proto::v1::{AcquireAllRequest, AcquirePermitsRequest, AcquireRequest, Grant, MultiGrant};

use crate::{Acl, AclEntry, Claim, Client, ErrorKind, Fence, Guard, Result, Ticket};

/// A lock that is held.
pub type LockGuard = Guard<Claim>;

/// A lock of some kind. Each acquire excludes all others, also those of the same client, unless
/// they name the same [`owner`](Self::owner).
#[derive(Clone, Debug)]
#[must_use]
pub struct Lock<K = Plain> {
    pub(crate) client: Client,
    pub(crate) kind: K,
    pub(crate) options: Options,
    pub(crate) wait: Option<Duration>,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub owner: String,
    pub label: String,
    pub acl: Vec<AclEntry>,
    pub delay_ms: u32,
}

/// What makes one kind of [`Lock`].
pub trait Kind: Clone + Send + Sync + 'static {
    #[doc(hidden)]
    type Request: Method;
    /// What its guard gives.
    type Held;

    #[doc(hidden)]
    fn request(&self, options: Options, wait_ms: Option<u64>) -> Self::Request;
    #[doc(hidden)]
    fn held(self, grant: <Self::Request as Method>::Response) -> Self::Held;
}

/// A kind of lock that has owners, and can have a delay.
pub trait Reentrant: Kind {}

/// The kind that [`Client::lock`] gives.
#[derive(Clone, Debug)]
pub struct Plain(pub(crate) String);

/// The kind that [`Client::multi_lock`] gives.
#[derive(Clone, Debug)]
pub struct Multi(Vec<String>);

/// The kind that [`Client::semaphore`] gives.
#[derive(Clone, Debug)]
pub struct Permits {
    path: String,
    size: u32,
    permits: u32,
}

/// Locks. Their parents are created as needed, and go again when empty.
impl Client {
    /// The fair, reentrant lock at `path`.
    pub fn lock(&self, path: impl Into<String>) -> Lock {
        self.lock_of(Plain(path.into()))
    }

    /// The locks at these paths, all or none. Callers cannot deadlock, whatever order they name them in.
    /// Its guard gives a fence for each, in order of path.
    pub fn multi_lock(&self, paths: impl IntoIterator<Item: Into<String>>) -> Lock<Multi> {
        self.lock_of(Multi(paths.into_iter().map(Into::into).collect()))
    }

    /// The fair semaphore at `path`, which has `size` permits. An acquire takes one, or [`permits`](Lock::permits).
    pub fn semaphore(&self, path: impl Into<String>, size: u32) -> Lock<Permits> {
        self.lock_of(Permits { path: path.into(), size, permits: 1 })
    }

    /// A lock that nobody can re-enter: a semaphore of one, as Curator's InterProcessSemaphoreMutex is.
    pub fn mutex(&self, path: impl Into<String>) -> Lock<Permits> {
        self.semaphore(path, 1)
    }

    pub(crate) fn lock_of<K>(&self, kind: K) -> Lock<K> {
        Lock {
            client: self.clone(),
            kind,
            options: Options { acl: self.default_acl(), ..Options::default() },
            wait: None,
        }
    }
}

impl<K: Kind> Lock<K> {
    /// Tells those who inspect the lock who this is.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.options.label = label.into();
        self
    }

    /// The ACL of the claim, and of any parent that has to be created.
    pub fn acl(mut self, acl: Acl) -> Self {
        self.options.acl = acl.into();
        self
    }

    /// Fails with `NotAcquired` after waiting this long, rather than waiting for ever.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = Some(wait);
        self
    }

    /// Waits for the lock. Dropping the future withdraws the request.
    pub async fn acquire(&self) -> Result<Guard<K::Held>> {
        self.request().granted().await
    }

    /// Takes the lock only if it is free.
    pub async fn try_acquire(&self) -> Result<Option<Guard<K::Held>>> {
        match self.ticket(Some(Duration::ZERO)).granted().await {
            Err(error) if error.kind() == ErrorKind::NotAcquired => Ok(None),
            result => result.map(Some),
        }
    }

    /// Joins the wait queue now, to wait for the grant later.
    pub fn request(&self) -> Ticket<K::Held> {
        self.ticket(self.wait)
    }

    fn ticket(&self, wait: Option<Duration>) -> Ticket<K::Held> {
        let request = self.kind.request(self.options.clone(), wait.map(crate::engine::milliseconds));
        let kind = self.kind.clone();
        self.client.engine.hold(&request, |grant| kind.held(grant))
    }
}

impl<K: Reentrant> Lock<K> {
    /// Acquires with the same owner on one client re-enter. The lock is free once all are released.
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.options.owner = owner.into();
        self
    }

    /// If the session expires while it holds, the lock stays unowned this long, so that work on a
    /// resource that cannot check a token has time to end. A release is never delayed.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.options.delay_ms = whole_milliseconds(delay);
        self
    }
}

impl Lock<Permits> {
    /// Takes this many, all at once or none.
    pub fn permits(mut self, permits: u32) -> Self {
        self.kind.permits = permits;
        self
    }
}

pub(crate) fn whole_milliseconds(time: Duration) -> u32 {
    crate::engine::milliseconds(time).try_into().unwrap_or(u32::MAX)
}

impl Reentrant for Plain {}

impl Kind for Plain {
    type Request = AcquireRequest;
    type Held = Claim;

    fn request(
        &self,
        Options { owner, label, acl, delay_ms }: Options,
        wait_ms: Option<u64>,
    ) -> AcquireRequest {
        AcquireRequest { path: self.0.clone(), owner, wait_ms, label, acl, delay_ms, lease_ms: 0 }
    }

    fn held(self, grant: Grant) -> Claim {
        Claim::alone(self.0, grant)
    }
}

impl Reentrant for Multi {}

impl Kind for Multi {
    type Request = AcquireAllRequest;
    type Held = Vec<Fence>;

    fn request(
        &self,
        Options { owner, label, acl, delay_ms }: Options,
        wait_ms: Option<u64>,
    ) -> AcquireAllRequest {
        AcquireAllRequest { paths: self.0.clone(), owner, wait_ms, label, acl, delay_ms, lease_ms: 0 }
    }

    fn held(self, grant: MultiGrant) -> Vec<Fence> {
        grant.locks
    }
}

impl Kind for Permits {
    type Request = AcquirePermitsRequest;
    type Held = Claim;

    fn request(&self, Options { label, acl, .. }: Options, wait_ms: Option<u64>) -> AcquirePermitsRequest {
        AcquirePermitsRequest {
            path: self.path.clone(),
            size: self.size,
            permits: self.permits,
            wait_ms,
            label,
            acl,
            lease_ms: 0,
        }
    }

    fn held(self, grant: Grant) -> Claim {
        Claim::among_others(grant)
    }
}
