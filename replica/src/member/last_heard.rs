//! Which members the leader still hears from.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::config::MemberId;

/// When each member last asked this one for a round.
#[derive(Default)]
pub(crate) struct LastHeard(pub Mutex<BTreeMap<MemberId, Instant>>);

impl LastHeard {
    pub fn heard(&self, member: MemberId) {
        self.0.lock().insert(member, Instant::now());
    }
}
