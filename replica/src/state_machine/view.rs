//! This member's state, held still.

use std::sync::Arc;

use latchd_core::{Changes, Event, State, Topic, Zxid};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::machine::Machine;
use super::watches::{WatchTable, address};

/// Nothing is applied while a view exists, so reading and setting a watch are one step.
///
/// Whoever holds one must not call `Replica::read` or `Link::after_writes`, nor submit a command
/// that grows the tree: those may wait for the view to end.
pub struct StateView<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) watches: &'a Mutex<WatchTable<dyn Watcher>>,
}

impl<'a> StateView<'a> {
    pub fn state(&self) -> &'a State {
        &self.machine.image.state
    }

    /// Watching a topic twice is the same as once.
    pub fn watch(&self, topic: Topic, watcher: Arc<dyn Watcher>) {
        self.watches.lock().add(topic, watcher);
    }

    pub fn unwatch(&self, topic: &Topic, watcher: &dyn Watcher) {
        self.watches.lock().remove(topic, watcher);
    }

    /// Every change since that zxid, or `None` if this member cannot tell them all.
    pub fn changes_after(&self, zxid: Zxid) -> Option<impl Iterator<Item = &'a (Zxid, Event)> + use<'a>> {
        self.machine.journal.after(zxid).filter(|_| zxid <= self.state().zxid())
    }

    /// Where clients reach each member.
    pub fn client_addresses(&self) -> impl Iterator<Item = (u64, &'a str)> + use<'a> {
        let members = self.machine.meta.last_membership.nodes();
        let addresses = &self.machine.image.cluster.client_addresses;
        members.filter_map(|(id, _)| Some((*id, addresses.get(id)?.as_str())))
    }
}

/// A watch stays until it is removed, and checks no ACL: both are the watcher's job.
pub trait Watcher: Send + Sync {
    /// Called once for each command that touches any of its topics, right after that is applied and
    /// before its sender hears. `events` has each match once, in order; session and hold topics add
    /// none. It runs inside the apply loop, so it must be quick, and read through `view` alone.
    fn changed(self: Arc<Self>, view: &StateView<'_>, events: &[&Event]);
}

impl WatchTable<dyn Watcher> {
    pub fn remove(&mut self, topic: &Topic, watcher: &dyn Watcher) {
        self.remove_at(topic, std::ptr::from_ref(watcher).addr());
    }
}

/// Watchers are called with the table unlocked, so that they can change their watches. Their order
/// does not depend on where they lie in memory, so a run can be replayed.
pub(crate) fn announce(view: &StateView<'_>, changes: &Changes) {
    let mut calls = view.watches.lock().concerned(changes);
    calls.sort_unstable_by_key(|call| (address(&call.watcher), call.order));
    calls.dedup_by_key(|call| (address(&call.watcher), call.event));
    let mut by_watcher: SmallVec<_, 4> =
        calls.chunk_by(|a, b| address(&a.watcher) == address(&b.watcher)).collect();
    by_watcher.sort_unstable_by_key(|calls| calls[0].order);
    for calls in by_watcher {
        let events: SmallVec<_, 4> =
            calls.iter().filter_map(|call| Some(&changes.events[call.event?])).collect();
        calls[0].watcher.clone().changed(view, &events);
    }
}
