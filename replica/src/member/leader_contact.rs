//! When this member last heard from a leader, and on which connections.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// With the newest leader, or the candidate that got this member's vote.
#[derive(Default)]
pub(crate) struct Contact {
    term: u64,
    heard: Option<Instant>,
    /// The open connections on which it was heard.
    connections: usize,
    pub holding_back_since: Option<Instant>,
}

impl Contact {
    /// False for a term that is over.
    pub fn hear(&mut self, term: u64) -> bool {
        if term > self.term {
            self.term = term;
            self.connections = 0;
        }
        if term == self.term {
            self.heard = Some(Instant::now());
            self.holding_back_since = None;
        }
        term == self.term
    }
}

#[derive(Default)]
pub(crate) struct Election {
    pub contact: Mutex<Contact>,
    pub leader_hung_up: Notify,
    pub weaker_candidate_asked: Notify,
}

impl Election {
    pub fn connection(&self) -> LeaderConnection<'_> {
        LeaderConnection { election: self, term: None }
    }

    /// A member that wakes late has stood still, as in one very large write, and could hear nobody.
    pub fn excuse_pause(&self, late: Duration, timeout: Duration) {
        if let Some(heard) = self.contact.lock().heard.as_mut().filter(|_| late > timeout / 8) {
            *heard = (*heard + late + timeout / 2).min(Instant::now());
        }
    }

    /// Until when the leader is trusted, if it still is.
    pub fn trusts_until(&self, timeout: Duration) -> Option<Instant> {
        self.contact.lock().heard.map(|heard| heard + timeout).filter(|until| *until > Instant::now())
    }
}

/// A peer's connection. When the last of a leader's ends, as when its process dies, so does trust in it.
pub(crate) struct LeaderConnection<'a> {
    election: &'a Election,
    term: Option<u64>,
}

impl LeaderConnection<'_> {
    pub fn heard_leader(&mut self, term: u64) {
        let mut contact = self.election.contact.lock();
        if contact.hear(term) && self.term.replace(term) != Some(term) {
            contact.connections += 1;
        }
    }
}

impl Drop for LeaderConnection<'_> {
    fn drop(&mut self) {
        let mut contact = self.election.contact.lock();
        if self.term == Some(contact.term) {
            contact.connections -= 1;
            if contact.connections == 0 {
                contact.heard = None;
                self.election.leader_hung_up.notify_one();
            }
        }
    }
}
