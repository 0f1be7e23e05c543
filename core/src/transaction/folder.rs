//! The names of folders: children in which a semaphore or a queue keeps its own nodes, and whose ACL follows
//! their parent's.

/// A semaphore's permits, and the claims that wait for some. Curator chose both names.
pub const LEASES: &str = "leases";
pub const PERMIT_WAITERS: &str = "locks";
/// A queue's delayed items and the consumers that wait, and its items that are not acknowledged yet.
pub const WAITING: &str = "waiting";
pub const TAKEN: &str = "taken";

pub(crate) const FOLDER_NAMES: [&str; 4] = [LEASES, PERMIT_WAITERS, WAITING, TAKEN];
