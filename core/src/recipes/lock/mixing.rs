//! Keeps locks that cannot see each other off one path.
//!
//! latchd waits for every claim, whoever made it. ZooKeeper's libraries look only for their own kind of name:
//! kazoo passes over Curator's and latchd's claims, and Curator's mutex over kazoo's, a latch's or a
//! reader's. The server cannot make them wait, so it refuses their claim.

use crate::transaction::{Create, LEASES, PERMIT_WAITERS, Target, Transaction};
use crate::tree::{ClaimKind, Family, Lifetime, Node};
use crate::types::{ClusterVersion, Error, LockKind, Path, Permissions};

impl LockKind {
    /// For a claim in the lock's own wait queue. A semaphore's are in its folders.
    pub(super) fn of_claim(claim: ClaimKind) -> Self {
        if matches!(claim, ClaimKind::Read | ClaimKind::Write) { Self::ReadWrite } else { Self::Mutex }
    }

    /// `None` while the node has no claims.
    pub fn at(node: &Node) -> Option<Self> {
        let first_claim = |node: &Node| node.wait_queue().first_name().map(ClaimKind::of);
        let below = |name| node.child(name).and_then(first_claim);
        first_claim(node).map(Self::of_claim).or_else(|| {
            let in_use = below(LEASES) == Some(ClaimKind::Lease)
                || below(PERMIT_WAITERS) == Some(ClaimKind::PermitWaiter);
            in_use.then_some(Self::Semaphore)
        })
    }
}

impl Family {
    fn can_share_with(self, other: Self) -> bool {
        use Family::*;
        match (self, other) {
            (Kazoo | KazooPersistent | KazooLease, Kazoo | KazooPersistent | KazooLease) => true,
            _ => self == other,
        }
    }
}

pub(super) fn check_kind(tx: &Transaction<'_>, path: &Path, wanted: LockKind) -> Result<(), Error> {
    tx.view().find(path)?.map_or(Ok(()), |lock| check_may_join(tx, path, lock, wanted))
}

/// Refuses latchd's own claim beside another kind of lock, or where someone holds outside the wait queue.
pub(super) fn check_may_join(
    tx: &Transaction<'_>,
    path: &Path,
    lock: &Node,
    wanted: LockKind,
) -> Result<(), Error> {
    if let Some(present) = LockKind::at(lock).filter(|present| *present != wanted) {
        return Err(Error::WrongKind { path: path.clone(), present });
    }
    let holds_outside = |family| matches!(family, Family::KazooPersistent | Family::KazooLease);
    if tx.is_at_least(ClusterVersion::V2) && lock.wait_queue().families().any(holds_outside) {
        return Err(Error::MixedLocks(path.clone()));
    }
    Ok(())
}

/// Refuses a library's claim where it would pass over another's.
pub(crate) fn check_family(tx: &Transaction<'_>, create: &Create) -> Result<(), Error> {
    let is_ephemeral = matches!(create.lifetime, Lifetime::Ephemeral(_));
    let family = match &create.target {
        Target::Exact(path) => Family::of_name(path.name(), is_ephemeral),
        Target::Sequential { prefix, .. } => Family::of_prefix(prefix, is_ephemeral),
    };
    let Some(family) = family.filter(|_| tx.is_at_least(ClusterVersion::V2)) else { return Ok(()) };
    let path = create.target.parent().unwrap_or(Path::ROOT);
    let lock = tx.view().access(&path, Permissions::CREATE)?;
    if LockKind::at(lock) == Some(LockKind::Semaphore)
        || lock.wait_queue().families().any(|present| !family.can_share_with(present))
    {
        return Err(Error::MixedLocks(path));
    }
    // A permit is one level below its semaphore's path.
    if family == Family::Lease
        && path.name() == LEASES
        && let Some(semaphore) = path.parent()
        && tx.tree.get(semaphore.as_str()).is_some_and(|node| node.wait_queue().families().next().is_some())
    {
        return Err(Error::MixedLocks(semaphore));
    }
    Ok(())
}
