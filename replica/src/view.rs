//! This member's state, held still.

use std::sync::Arc;

use latchd_core::{Event, State, Zxid};
use parking_lot::Mutex;

use crate::machine::Machine;
use crate::watches::Watches;
use crate::{Topic, Watcher};

/// Nothing is applied while a view exists, so reading and setting a watch are one step.
///
/// Whoever holds one must not call `Replica::read` or `Link::after_writes`, nor submit a command
/// that grows the tree: those may wait for the view to end.
pub struct View<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) watches: &'a Mutex<Watches>,
}

impl<'a> View<'a> {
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
        let (members, addresses) =
            (self.machine.meta.last_membership.nodes(), &self.machine.image.cluster.client_addresses);
        members.filter_map(|(id, _)| Some((*id, addresses.get(id)?.as_str())))
    }
}
