//! Keeps locks that cannot see each other off one path.
//!
//! latchd waits for every claim, whoever made it. ZooKeeper's libraries look only for their own kind of name:
//! kazoo passes over Curator's and latchd's claims, and Curator's mutex over kazoo's, a latch's or a
//! reader's. The server cannot make them wait, so it refuses their claim.

use crate::execute::Execution;
use crate::line::split_sequence;
use crate::{ClusterVersion, Create, Discipline, Error, Lifetime, Mode, Node, Path, Permissions, Target};

/// Claims that see each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    // These four are named as Curator and latchd name them.
    Mutex,
    Latch,
    ReadWrite,
    Lease,
    /// kazoo's Lock, WriteLock, ReadLock and Election.
    Kazoo,
    /// The same with `ephemeral=False`, which is not in line.
    KazooPersistent,
    /// A permit of kazoo's Semaphore, which is not in line either.
    KazooLease,
}

impl Family {
    const ALL: [Self; 7] = [
        Self::Mutex,
        Self::Latch,
        Self::ReadWrite,
        Self::Lease,
        Self::Kazoo,
        Self::KazooPersistent,
        Self::KazooLease,
    ];

    /// `None` for other names. go-zookeeper and ZooKeeper's own recipe, for two, count every sibling.
    fn of_prefix(prefix: &str, is_ephemeral: bool) -> Option<Self> {
        if prefix.ends_with("__lock__") || prefix.ends_with("__rlock__") {
            return Some(if is_ephemeral { Self::Kazoo } else { Self::KazooPersistent });
        }
        // `_c_`, a UUID with its dashes, and a dash.
        let rest = prefix.strip_prefix("_c_").filter(|_| is_ephemeral)?.as_bytes();
        if ![8, 13, 18, 23, 36].iter().all(|at| rest.get(*at) == Some(&b'-')) {
            return None;
        }
        match Mode::of(prefix) {
            Mode::Read | Mode::Write => Some(Self::ReadWrite),
            Mode::Lease => Some(Self::Lease),
            _ if prefix.ends_with(Mode::Plain.marker()) => Some(Self::Mutex),
            _ => prefix.ends_with("latch-").then_some(Self::Latch),
        }
    }

    fn of_name(name: &str, is_ephemeral: bool) -> Option<Self> {
        if is_ephemeral && name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Some(Self::KazooLease);
        }
        Self::of_prefix(split_sequence(name)?.0, is_ephemeral)
    }

    fn can_share_with(self, other: Self) -> bool {
        use Family::*;
        match (self, other) {
            (Kazoo | KazooPersistent | KazooLease, Kazoo | KazooPersistent | KazooLease) => true,
            _ => self == other,
        }
    }
}

/// How many of a node's children are of each family.
#[derive(Clone, Debug, Default)]
pub(crate) struct Families([u32; Family::ALL.len()]);

impl Families {
    /// `change` is 1 for a child that comes, and -1 for one that goes.
    pub fn count(&mut self, name: &str, child: &Node, change: i32) {
        if let Some(family) = Family::of_name(name, child.is_claimed()) {
            self.0[family as usize] = self.0[family as usize].saturating_add_signed(change);
        }
    }
}

impl Node {
    fn families(&self) -> impl Iterator<Item = Family> {
        let is_present = |family: &Family| {
            self.annex.as_ref().is_some_and(|annex| annex.line.families.0[*family as usize] > 0)
        };
        Family::ALL.into_iter().filter(is_present)
    }

    fn has_holders_out_of_line(&self) -> bool {
        self.families().any(|family| matches!(family, Family::KazooPersistent | Family::KazooLease))
    }
}

impl Execution<'_> {
    /// Refuses latchd's own claim where someone holds without standing in line.
    pub fn check_all_in_line(&self, path: &Path, lock: &Node) -> Result<(), Error> {
        if self.is_at_least(ClusterVersion::V2) && lock.has_holders_out_of_line() {
            return Err(Error::MixedLocks(path.clone()));
        }
        Ok(())
    }

    /// Refuses a library's claim where it would pass over another's.
    pub fn check_family(&self, create: &Create) -> Result<(), Error> {
        let is_ephemeral = matches!(create.lifetime, Lifetime::Ephemeral(_));
        let family = match &create.target {
            Target::Exact(path) => Family::of_name(path.name(), is_ephemeral),
            Target::Sequential { prefix, .. } => Family::of_prefix(prefix, is_ephemeral),
        };
        let Some(family) = family.filter(|_| self.is_at_least(ClusterVersion::V2)) else { return Ok(()) };
        let path = create.target.parent().unwrap_or(Path::ROOT);
        let lock = self.view().access(&path, Permissions::CREATE)?;
        if Discipline::at(lock) == Some(Discipline::Semaphore)
            || lock.families().any(|present| !family.can_share_with(present))
        {
            return Err(Error::MixedLocks(path));
        }
        // A permit is one level below its semaphore's path.
        if family == Family::Lease
            && path.name() == Discipline::LEASES
            && let Some(semaphore) = path.parent()
            && self.tree.get(semaphore.as_str()).is_some_and(|node| node.families().next().is_some())
        {
            return Err(Error::MixedLocks(semaphore));
        }
        Ok(())
    }
}
