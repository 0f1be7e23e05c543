//! What the cluster has really done: each change, taken from the first member to apply it.
//!
//! Clients' answers are checked against this. It also checks that members agree, and that no session
//! ends while its client relies on it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

use latchd_core::{Event, State, Zxid};
use latchd_replica::Replica;

use crate::workloads::sessions;
use crate::world::{Machine, check, tally};

/// Members' whole states are compared at one zxid in so many, since that is slow.
const COMPARE_EVERY: u64 = 4;

#[derive(Default)]
pub struct History {
    pub changes: Vec<(Zxid, Event)>,
    /// The newest that any member has had.
    pub state: State,
    zxids: BTreeMap<Machine, Zxid>,
    /// By the index of the last log entry applied.
    digests: BTreeMap<u64, (u64, Machine)>,
}

thread_local! {
    static HISTORY: RefCell<History> = RefCell::default();
}

pub fn read<T>(read: impl FnOnce(&History) -> T) -> T {
    HISTORY.with_borrow(read)
}

impl History {
    /// The changes of one node, oldest first.
    pub fn of<'a>(&'a self, path: &'a str) -> impl DoubleEndedIterator<Item = &'a (Zxid, Event)> {
        self.changes.iter().filter(move |(_, event)| event.path.as_str() == path)
    }

    fn extend(&mut self, id: Machine, replica: &Replica) {
        let before = replica.read(|view| {
            let changes = view.changes_after(self.state.zxid());
            check!("equal states", changes.is_some(), "member {id} has a state that no member applied");
            self.changes.extend(changes.into_iter().flatten().cloned());
            std::mem::replace(&mut self.state, view.state().clone())
        });
        for (session, _) in before.sessions().filter(|(session, _)| self.state.session(*session).is_none()) {
            sessions::ended(session.0);
        }
    }

    /// Since `before`, the member must have made the very changes that the history has.
    fn retrace(&self, id: Machine, replica: &Replica, before: Zxid) {
        replica.read(|view| {
            let Some(made) = view.changes_after(before) else {
                return tally("caught up from a snapshot");
            };
            let known = &self.changes[self.changes.partition_point(|(zxid, _)| *zxid <= before)..];
            let known = known.iter().take_while(|(zxid, _)| *zxid <= view.state().zxid());
            let is_same = made
                .map(|(zxid, event)| (zxid, &event.path))
                .eq(known.map(|(zxid, event)| (zxid, &event.path)));
            check!(
                "durability",
                is_same,
                "member {id} has other changes after {before:x?} than were applied"
            );
        });
    }

    fn compare(&mut self, id: Machine, replica: &Replica) {
        let (index, digest) = (replica.status().own.applied, replica.read(|view| digest(view.state())));
        let (known, other) = *self.digests.entry(index).or_insert((digest, id));
        check!("equal states", known == digest, "members {other} and {id} differ after entry {index}");
    }
}

/// To be called whenever the member has run. Says whether it was the first to apply something.
pub fn observe(id: Machine, replica: &Replica) -> bool {
    let zxid = replica.read(|view| view.state().zxid());
    HISTORY.with_borrow_mut(|history| {
        let before = history.zxids.insert(id, zxid);
        if before == Some(zxid) {
            return false;
        }
        let is_first = zxid > history.state.zxid();
        if is_first {
            history.extend(id, replica);
        }
        if let Some(before) = before.filter(|before| *before < zxid) {
            history.retrace(id, replica, before);
        }
        if zxid.0.is_multiple_of(COMPARE_EVERY) {
            history.compare(id, replica);
        }
        is_first
    })
}

pub fn compare(id: Machine, replica: &Replica) {
    HISTORY.with_borrow_mut(|history| history.compare(id, replica));
}

fn digest(state: &State) -> u64 {
    let (mut bytes, mut hasher) = (Vec::new(), DefaultHasher::new());
    state
        .write_records(|record| postcard::to_io(&record, &mut bytes).map(drop))
        .expect("a vector takes any write");
    hasher.write(&bytes);
    hasher.finish()
}
