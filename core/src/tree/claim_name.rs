//! What a claim's name says about it.
//!
//! ZooKeeper's clients make claims with plain creates, so the name is all that the tree can go by.

const DIGITS: usize = 10;

/// What a claim asks for. That is in its name, as Curator writes it, whoever made the claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimKind {
    Plain,
    Read,
    Write,
    /// One permit of a semaphore.
    Lease,
    /// It waits for a semaphore's permits.
    PermitWaiter,
}

impl ClaimKind {
    /// What comes just before the digits.
    pub const fn marker(self) -> &'static str {
        match self {
            Self::Plain => "lock-",
            Self::Read => "__READ__",
            Self::Write => "__WRIT__",
            Self::Lease => "lease-",
            Self::PermitWaiter => "permits-lock-",
        }
    }

    /// From a claim's name, with or without its digits.
    pub fn of(name: &str) -> Self {
        let prefix = name.trim_end_matches(|character: char| character.is_ascii_digit());
        let marked = [Self::Read, Self::Write, Self::Lease, Self::PermitWaiter];
        marked.into_iter().find(|kind| prefix.ends_with(kind.marker())).unwrap_or(Self::Plain)
    }
}

/// A name's prefix and its ten digits.
pub(crate) fn split_sequence(name: &str) -> Option<(&str, &str)> {
    let parts = name.split_at_checked(name.len().checked_sub(DIGITS)?);
    parts.filter(|(_, digits)| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Claims whose libraries see each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    // These four are named as Curator and latchd name them.
    Mutex,
    Latch,
    ReadWrite,
    Lease,
    /// kazoo's Lock, WriteLock, ReadLock and Election.
    Kazoo,
    /// The same with `ephemeral=False`, which is in no wait queue.
    KazooPersistent,
    /// A permit of kazoo's Semaphore, which is in no wait queue either.
    KazooLease,
}

impl Family {
    pub const ALL: [Self; 7] = [
        Self::Mutex,
        Self::Latch,
        Self::ReadWrite,
        Self::Lease,
        Self::Kazoo,
        Self::KazooPersistent,
        Self::KazooLease,
    ];

    /// `None` for other names. go-zookeeper and ZooKeeper's own recipe, for two, count every sibling.
    pub fn of_prefix(prefix: &str, is_ephemeral: bool) -> Option<Self> {
        if prefix.ends_with("__lock__") || prefix.ends_with("__rlock__") {
            return Some(if is_ephemeral { Self::Kazoo } else { Self::KazooPersistent });
        }
        // `_c_`, a UUID with its dashes, and a dash.
        let rest = prefix.strip_prefix("_c_").filter(|_| is_ephemeral)?.as_bytes();
        if ![8, 13, 18, 23, 36].iter().all(|at| rest.get(*at) == Some(&b'-')) {
            return None;
        }
        match ClaimKind::of(prefix) {
            ClaimKind::Read | ClaimKind::Write => Some(Self::ReadWrite),
            ClaimKind::Lease => Some(Self::Lease),
            _ if prefix.ends_with(ClaimKind::Plain.marker()) => Some(Self::Mutex),
            _ => prefix.ends_with("latch-").then_some(Self::Latch),
        }
    }

    pub fn of_name(name: &str, is_ephemeral: bool) -> Option<Self> {
        if is_ephemeral && name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Some(Self::KazooLease);
        }
        Self::of_prefix(split_sequence(name)?.0, is_ephemeral)
    }
}
