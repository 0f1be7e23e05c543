//! What a restored cluster must allow for: the old one went on after the backup, granting locks and giving out ids.

use imbl::OrdSet;

use crate::types::{Path, Zxid};

#[derive(Clone, Debug, Default)]
pub(crate) struct Restore {
    /// The longest delay that any claim has had. The next restore waits it out before it serves.
    pub longest_delay_ms: u64,
    /// Where and when this cluster began, or zeros if it was not restored.
    pub zxid: Zxid,
    pub time: i64,
    /// By when every session of the old cluster had expired, if one may have had a longer delay.
    pub old_sessions_end: Option<i64>,
    /// The locks whose stand-in the admin has released.
    pub released: OrdSet<Path>,
}
