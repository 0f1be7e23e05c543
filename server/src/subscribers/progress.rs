//! What one subscriber was sent, and what it has answered. A revision is known by its zxid.

use std::collections::VecDeque;

use super::messages::Acknowledgement;

/// So that a wait for a revision outlasts a few later ones.
const APPLIED_KEPT: usize = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Sent {
    pub revision: i32,
    pub gray: bool,
    pub zxid: u64,
}

#[derive(Clone, Default)]
pub(super) struct Progress {
    pub sent: Sent,
    /// The number of the last in `applied`.
    pub last_applied: i32,
    /// Oldest first.
    applied: VecDeque<u64>,
    /// The latest.
    rejected: Option<Acknowledgement>,
}

impl Progress {
    pub fn record(&mut self, answer: Acknowledgement) {
        self.applied.retain(|zxid| *zxid != answer.zxid);
        if answer.rejection.is_some() {
            self.rejected = Some(answer);
            return;
        }
        self.rejected.take_if(|rejected| rejected.zxid == answer.zxid);
        if self.applied.len() == APPLIED_KEPT {
            self.applied.pop_front();
        }
        self.applied.push_back(answer.zxid);
        self.last_applied = answer.revision;
    }

    /// An aborted gray release sends a revision a second time, which must then be applied again.
    pub fn has_applied(&self, zxid: u64) -> bool {
        if self.sent.zxid == zxid { self.applied.back() == Some(&zxid) } else { self.applied.contains(&zxid) }
    }

    pub fn rejection_of(&self, zxid: u64) -> Option<&str> {
        self.rejected.as_ref().filter(|rejected| rejected.zxid == zxid)?.rejection.as_deref()
    }

    /// Whether it has rejected the revision for good, or has answered for a later one.
    pub fn has_given_up_on(&self, zxid: u64) -> bool {
        let rejected = self.rejected.as_ref();
        let newest = self.applied.back().copied().max(rejected.map(|rejected| rejected.zxid));
        rejected.is_some_and(|rejected| rejected.zxid == zxid && !rejected.will_retry)
            || (self.sent.zxid > zxid && newest > Some(zxid))
    }
}
