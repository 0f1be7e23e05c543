//! Containers and TTL nodes, which go by themselves. A leader finds them, and the log deletes them.

use super::state_machine::State;
use crate::recipes::make_ready;
use crate::tree::{Event, Lifetime, Node, NodeKind};
use crate::types::{Error, Path, Zxid};

impl State {
    /// The containers that go if they stay as they are, each with its last change.
    pub fn empty_containers(&self) -> impl Iterator<Item = (&Path, Zxid)> {
        self.tree.empty_containers.iter().filter_map(|path| self.idle(path))
    }

    /// The childless TTL nodes whose time was over before `time`, earliest first, each with its last change.
    pub fn overdue(&self, time: i64) -> impl Iterator<Item = (&Path, Zxid)> {
        self.tree
            .timers
            .iter()
            .take_while(move |(due, _)| *due < time)
            .filter_map(|(_, path)| self.idle(path))
    }

    pub(crate) fn reap(
        &mut self,
        path: Path,
        last_change: Zxid,
        zxid: Zxid,
        events: &mut Vec<Event>,
    ) -> Result<(), Error> {
        let idle = self.tree.get(path.as_str()).filter(|node| idle_since(node) == Some(last_change));
        match idle.map(|node| node.kind()) {
            None => return Err(Error::NotEmpty(path)),
            Some(NodeKind::DelayedItem | NodeKind::TakenItem) => {
                make_ready(&mut self.tree, &path, zxid, events)
            }
            Some(_) => self.tree.remove(&path, zxid, events),
        }
        Ok(())
    }

    fn idle<'a>(&self, path: &'a Path) -> Option<(&'a Path, Zxid)> {
        Some((path, idle_since(self.tree.get(path.as_str())?)?))
    }
}

fn idle_since(node: &Node) -> Option<Zxid> {
    let perishable = match node.lifetime() {
        // A new container is spared: its creator is about to use it.
        Lifetime::Container => node.next_sequence() > 0,
        Lifetime::Ttl(_) => true,
        Lifetime::Persistent | Lifetime::Ephemeral(_) => false,
    };
    (perishable && node.child_count() == 0).then(|| node.mzxid.max(node.pzxid()))
}
