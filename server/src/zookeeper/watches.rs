//! ZooKeeper's kinds of watch, as one connection has them, on top of the replica's topics.

use std::ops::BitOr;
use std::sync::Arc;

use foldhash::HashMap;
use latchd_core::{Caller, Error, Event, EventKind, Path, Topic, TreeView, Zxid};
use latchd_replica::{StateView, Watcher};

use super::op::Code;
use super::outbox::{EventType, Outbox};

const BYTES_A_WATCH: usize = 128;

/// The watches that a client had when it last saw `since`.
pub(super) struct Watched {
    pub since: Zxid,
    pub data: Vec<Path>,
    pub absent: Vec<Path>,
    pub children: Vec<Path>,
    pub persistent: Vec<Path>,
    pub recursive: Vec<Path>,
}

/// A set of the kinds of watch on one path.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Modes(u8);

impl Modes {
    pub const DATA: Self = Self(1);
    pub const CHILDREN: Self = Self(2);
    const PERSISTENT: Self = Self(4);
    const RECURSIVE: Self = Self(8);
    const ANY: Self = Self(15);

    /// From the mode of an `addWatch`.
    pub fn to_add(mode: i32) -> Option<Self> {
        [Self::PERSISTENT, Self::RECURSIVE].get(usize::try_from(mode).ok()?).copied()
    }

    /// From the watcher type of a `checkWatches` or a `removeWatches`.
    pub fn of_type(code: i32) -> Option<Self> {
        let types = [Self::CHILDREN, Self::DATA, Self::ANY, Self::PERSISTENT, Self::RECURSIVE];
        types.get(usize::try_from(code).ok()?.checked_sub(1)?).copied()
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The topics that these modes need and `other` do not.
    fn topics_beyond(self, other: Self, path: &Path) -> impl Iterator<Item = Topic> {
        // A child watch also fires when its own node is deleted.
        let needs = [
            (Self::DATA | Self::CHILDREN | Self::PERSISTENT, Topic::Node as fn(Path) -> Topic),
            (Self::CHILDREN | Self::PERSISTENT, Topic::Children),
            (Self::RECURSIVE, Topic::Subtree),
        ];
        let needed =
            needs.into_iter().filter(move |(modes, _)| self.intersects(*modes) && !other.intersects(*modes));
        needed.map(|(_, topic)| topic(path.clone()))
    }
}

impl BitOr for Modes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Default)]
pub(super) struct ConnectionWatches {
    by_path: HashMap<Path, Modes>,
    pub bytes: usize,
    limit: usize,
}

impl ConnectionWatches {
    pub fn up_to(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, Modes)> {
        self.by_path.iter().map(|(path, modes)| (path, *modes))
    }

    pub fn topics(&self) -> impl Iterator<Item = Topic> {
        self.iter().flat_map(|(path, modes)| modes.topics_beyond(Modes::default(), path))
    }
}

/// A connection's watches while the tree is held still.
pub(super) struct Watching<'a, W> {
    pub watches: &'a mut ConnectionWatches,
    pub view: &'a StateView<'a>,
    pub watcher: &'a Arc<W>,
}

impl<W: Watcher + 'static> Watching<'_, W> {
    pub fn has(&self, path: &str, modes: Modes) -> bool {
        self.watches.by_path.get(path).is_some_and(|set| set.intersects(modes))
    }

    pub fn add(&mut self, path: &Path, modes: Modes) -> Result<(), Code> {
        if self.watches.bytes >= self.watches.limit && !self.has(path.as_str(), Modes::ANY) {
            Error::check_room("bytes of watches on one connection", self.watches.bytes, self.watches.limit)?;
        }
        let set = self.watches.by_path.entry(path.clone()).or_insert_with(|| {
            self.watches.bytes += BYTES_A_WATCH + path.as_str().len();
            Modes::default()
        });
        modes.topics_beyond(*set, path).for_each(|topic| self.view.watch(topic, self.watcher.clone()));
        *set = *set | modes;
        Ok(())
    }

    pub fn remove(&mut self, path: &str, modes: Modes) {
        let Some((path, before)) = self.watches.by_path.remove_entry(path) else { return };
        let after = Modes(before.0 & !modes.0);
        before.topics_beyond(after, &path).for_each(|topic| self.view.unwatch(&topic, &**self.watcher));
        if after == Modes::default() {
            self.watches.bytes -= BYTES_A_WATCH + path.as_str().len();
        } else {
            self.watches.by_path.insert(path, after);
        }
    }

    /// Whether a watch on the path fires, which uses up those that fire once.
    fn trigger(&mut self, path: &str, once: Modes) -> bool {
        let fires = self.has(path, once | Modes::PERSISTENT);
        if fires {
            self.remove(path, once);
        }
        fires
    }

    /// However many watches match, the client gets one event for the node and one for its parent.
    pub fn fire(&mut self, event: &Event, caller: &Caller, outbox: &mut Outbox) {
        let (kind, once) = match event.kind {
            EventKind::Created => (EventType::Created, Modes::DATA),
            EventKind::DataChanged => (EventType::DataChanged, Modes::DATA),
            EventKind::Deleted => (EventType::Deleted, Modes::DATA | Modes::CHILDREN),
            EventKind::AclChanged | EventKind::RecipeStateChanged => return,
        };
        let path = event.path.as_str();
        let zxid = self.view.state().zxid();
        let fires =
            self.trigger(path, once) || event.path.upwards().any(|above| self.has(above, Modes::RECURSIVE));
        if fires && event.may_read(caller) {
            outbox.event(kind, path, zxid);
        }
        if let Some((parent, _)) = event.path.split().filter(|_| event.changes_children())
            && self.trigger(parent, Modes::CHILDREN)
            && event.may_read_parent(caller)
        {
            outbox.event(EventType::ChildrenChanged, parent, zxid);
        }
    }

    /// Sets the watches of a client that has reconnected, and fires those whose time came meanwhile.
    pub fn restore(
        &mut self,
        watched: &Watched,
        tree: TreeView<'_>,
        outbox: &mut Outbox,
    ) -> Result<(), Code> {
        // Java's client would take an event's zxid to mean that it has seen all up to there.
        const NO_ZXID: Zxid = Zxid(u64::MAX);
        let lists = [
            (&watched.data, Modes::DATA, EventType::DataChanged),
            (&watched.absent, Modes::DATA, EventType::Created),
            (&watched.children, Modes::CHILDREN, EventType::ChildrenChanged),
        ];
        for (paths, modes, awaited) in lists {
            for path in paths {
                let missed = match (tree.read(path), awaited) {
                    (Ok(_), EventType::Created) => Some(awaited),
                    (Ok(node), EventType::DataChanged) => (node.mzxid > watched.since).then_some(awaited),
                    (Ok(node), _) => (node.pzxid() > watched.since).then_some(awaited),
                    (Err(Error::NoNode(_)), EventType::DataChanged | EventType::ChildrenChanged) => {
                        Some(EventType::Deleted)
                    }
                    (Err(_), _) => None,
                };
                match missed {
                    Some(kind) => outbox.event(kind, path.as_str(), NO_ZXID),
                    None => self.add(path, modes)?,
                }
            }
        }
        watched.persistent.iter().try_for_each(|path| self.add(path, Modes::PERSISTENT))?;
        watched.recursive.iter().try_for_each(|path| self.add(path, Modes::RECURSIVE))
    }
}
