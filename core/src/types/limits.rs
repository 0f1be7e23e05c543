//! Bounds on what callers may ask for. None applies to the server's own clean-up.
//!
//! Those checked while a command is applied decide its outcome, so changing one needs a new
//! cluster version.

pub const DATA_BYTES: usize = 1 << 20;
pub const PATH_BYTES: usize = 4096;
pub const PATH_DEPTH: usize = 256;
pub const ACL_ENTRIES: usize = 256;
pub const IDENTITY_BYTES: usize = 1024;
pub const TRANSACTION_STEPS: usize = 20_000;
/// A transaction's ACLs once `auth` is expanded, which can be far more than was sent.
pub const TRANSACTION_ACL_BYTES: usize = 16 << 20;
/// After so many changed nodes a transaction may add nothing more. A step can create many parents.
pub const TRANSACTION_CHANGES: usize = 2 * TRANSACTION_STEPS;
/// The largest subtree whose ACLs are checked for whoever sets its quota. That takes a few milliseconds.
pub const QUOTA_ACL_CHECKS: usize = 100_000;
/// Each of these may need such a check.
pub const TRANSACTION_QUOTA_NODES: usize = 16;
/// The nodes below those that a transaction deletes recursively. Other writes wait meanwhile.
pub const TRANSACTION_DESCENDANTS: usize = 100_000;
pub const SESSIONS: usize = 1_000_000;
pub const EPHEMERALS_PER_SESSION: usize = 200_000;
pub const HOLDS_PER_SESSION: usize = 200_000;
/// The most that fits in the field where ZooKeeper keeps a TTL. It bounds delays too.
pub const TTL_MS: u64 = (1 << 40) - 1;
/// The last ten-digit suffix.
pub const LAST_SEQUENCE: u64 = 9_999_999_999;
/// Results kept for a session's retries, and the steps and bytes that they may have in all.
pub const RESULTS_PER_SESSION: usize = 4096;
pub const RESULT_STEPS_PER_SESSION: usize = 65_536;
pub const RESULT_BYTES_PER_SESSION: usize = 32 << 20;
/// While all sessions' results have more than the first, a session keeps the second and its newest result.
pub const RESULT_BYTES: usize = 32 << 20;
pub const RESULT_BYTES_WHEN_SHORT: usize = 1 << 20;
/// Of a config's revision.
pub const AUTHOR_BYTES: usize = 256;
pub const MESSAGE_BYTES: usize = 1024;
/// Earlier values kept by a node with a history, and their size in all.
pub const HISTORY_REVISIONS: usize = 64;
pub const HISTORY_BYTES: usize = 8 << 20;
/// Drains that outlast a registration, and how long one waits for its instance to come back.
pub const LASTING_DRAINS: usize = 100_000;
pub const DRAIN_ABSENCE_MS: i64 = 24 * 60 * 60 * 1000;
