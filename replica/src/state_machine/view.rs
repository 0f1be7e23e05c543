//! This member's state, held still.

use std::sync::Arc;

use latchd_core::{Event, State, Topic, Zxid};
use parking_lot::Mutex;

use super::machine::Machine;
use super::watches::WatchTable;

/// Nothing is applied while a view exists, so reading and setting a watch are one step.
///
/// Whoever holds one must not call `Replica::read` or `Link::after_writes`, nor `Link::submit`: those may wait for the view to end.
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

    pub fn unwatch(&self, topic: &Topic, watcher: &(dyn Watcher + 'static)) {
        self.watches.lock().remove(topic, watcher);
    }

    /// `changes_after`, for those that the topics cover.
    pub fn missed(&self, zxid: Zxid, topics: &[Topic]) -> Option<Vec<&'a (Zxid, Event)>> {
        self.machine.journal.matching_after(zxid, topics).filter(|_| zxid <= self.state().zxid())
    }

    /// Every change since that zxid, or `None` if this member cannot tell them all.
    pub fn changes_after(
        &self,
        zxid: Zxid,
    ) -> Option<impl ExactSizeIterator<Item = &'a (Zxid, Event)> + use<'a>> {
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
    /// Called after a command has touched any of its topics. Unless hundreds are concerned, that is right after the
    /// command is applied and before its sender hears. It must be quick, and read through `view` alone.
    fn changed(self: Arc<Self>, view: &StateView<'_>);
}
