//! A fair lock that readers share.

use std::ops::Deref;

use latchd_proto::v1::{AcquireReadWriteRequest, DowngradeRequest, Grant};

use crate::recipes::lock::{Kind, Options, Reentrant};
use crate::{Claim, Client, Guard, Lock, LockGuard, Result};

/// The kind that [`Client::read_lock`] gives.
#[derive(Clone, Debug)]
pub struct Reading(String);

/// The kind that [`Client::write_lock`] gives.
#[derive(Clone, Debug)]
pub struct Writing(String);

/// The [`Claim`] of a write lock, whose guard can [`downgrade`](Guard::downgrade).
#[derive(Clone, Debug)]
pub struct WriteClaim(Claim);

/// Read-write locks. An owner that only reads is refused the write lock, with `UpgradeRefused`.
impl Client {
    /// The shared side of the read-write lock at `path`.
    pub fn read_lock(&self, path: impl Into<String>) -> Lock<Reading> {
        self.lock_of(Reading(path.into()))
    }

    /// The exclusive side of the read-write lock at `path`.
    pub fn write_lock(&self, path: impl Into<String>) -> Lock<Writing> {
        self.lock_of(Writing(path.into()))
    }
}

impl Guard<WriteClaim> {
    /// Turns the write lock into a read lock with the same token. No writer gets in between.
    /// After an error, neither lock is held.
    pub async fn downgrade(self) -> Result<LockGuard> {
        self.exchange(|hold| DowngradeRequest { hold }, Claim::among_others)?.granted().await
    }
}

impl Deref for WriteClaim {
    type Target = Claim;

    fn deref(&self) -> &Claim {
        &self.0
    }
}

fn request(
    path: &str,
    Options { owner, label, acl, delay_ms }: Options,
    wait_ms: Option<u64>,
) -> AcquireReadWriteRequest {
    AcquireReadWriteRequest {
        path: path.to_owned(),
        owner,
        wait_ms,
        label,
        acl,
        delay_ms,
        shared: false,
        lease_ms: 0,
    }
}

impl Reentrant for Reading {}

impl Kind for Reading {
    type Request = AcquireReadWriteRequest;
    type Held = Claim;

    fn request(&self, options: Options, wait_ms: Option<u64>) -> Self::Request {
        AcquireReadWriteRequest { shared: true, ..request(&self.0, options, wait_ms) }
    }

    fn held(self, grant: Grant) -> Claim {
        Claim::among_others(grant)
    }
}

impl Reentrant for Writing {}

impl Kind for Writing {
    type Request = AcquireReadWriteRequest;
    type Held = WriteClaim;

    fn request(&self, options: Options, wait_ms: Option<u64>) -> Self::Request {
        request(&self.0, options, wait_ms)
    }

    fn held(self, grant: Grant) -> WriteClaim {
        WriteClaim(Claim::alone(self.0, grant))
    }
}
