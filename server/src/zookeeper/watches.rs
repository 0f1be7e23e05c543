//! ZooKeeper's kinds of watch, as one connection has them, on top of the replica's topics.

use std::ops::BitOr;

use foldhash::HashMap;
use latchd_core::{Caller, Error, Event, EventKind, Path, Topic, Zxid};
use latchd_replica::{StateView, Subscriber};

use super::op::Code;
use super::outbox::{EventType, Outbox};

const BYTES_A_WATCH: usize = 160;
/// All of a connection's watches are one subscription, so that each event comes once.
const KEY: u64 = 0;

/// The watches that a client had when it last saw `since`.
pub(super) struct Watched {
    pub since: Zxid,
    pub data: Vec<Path>,
    pub absent: Vec<Path>,
    pub children: Vec<Path>,
    pub persistent: Vec<Path>,
    pub recursive: Vec<Path>,
}

/// A path, its kind of watch, and for one that fires once, what it waits for.
pub(super) type Restored<'a> = (&'a Path, Modes, Option<EventType>);

impl Watched {
    pub fn entries(&self) -> Vec<Restored<'_>> {
        let lists = [
            (&self.data, Modes::DATA, Some(EventType::DataChanged)),
            (&self.absent, Modes::DATA, Some(EventType::Created)),
            (&self.children, Modes::CHILDREN, Some(EventType::ChildrenChanged)),
            (&self.persistent, Modes::PERSISTENT, None),
            (&self.recursive, Modes::RECURSIVE, None),
        ];
        lists
            .into_iter()
            .flat_map(|(paths, modes, awaited)| paths.iter().map(move |path| (path, modes, awaited)))
            .collect()
    }

    pub fn len(&self) -> usize {
        [&self.data, &self.absent, &self.children, &self.persistent, &self.recursive]
            .map(Vec::len)
            .iter()
            .sum()
    }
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

pub(super) struct ConnectionWatches {
    /// With the last write before any of them was last set.
    by_path: HashMap<Path, (Modes, Zxid)>,
    pub bytes: usize,
    limit: usize,
    pub subscriber: Subscriber,
}

impl ConnectionWatches {
    pub fn new(subscriber: Subscriber, limit: usize) -> Self {
        Self { by_path: HashMap::default(), bytes: 0, limit, subscriber }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, Modes)> {
        self.by_path.iter().map(|(path, (modes, _))| (path, *modes))
    }

    /// Gives the work of removing them all.
    pub fn retire(&mut self) -> impl FnOnce() + Send + use<> {
        let by_path = std::mem::take(&mut self.by_path);
        let subscriber = self.subscriber.clone();
        move || {
            let topics =
                by_path.iter().flat_map(|(path, (modes, _))| modes.topics_beyond(Modes::default(), path));
            topics.for_each(|topic| subscriber.unsubscribe(&topic, KEY));
        }
    }

    pub fn len(&self) -> usize {
        self.by_path.len()
    }

    fn modes(&self, path: &str) -> Modes {
        self.by_path.get(path).map(|(modes, _)| *modes).unwrap_or_default()
    }

    pub fn has(&self, path: &str, modes: Modes) -> bool {
        self.modes(path).intersects(modes)
    }

    pub fn follows(&self, topic: &Topic) -> bool {
        let (Topic::Node(path) | Topic::Children(path) | Topic::Subtree(path)) = topic else { return false };
        self.modes(path.as_str()).topics_beyond(Modes::default(), path).any(|needed| needed == *topic)
    }

    pub fn add(&mut self, view: &StateView<'_>, path: &Path, modes: Modes) -> Result<(), Code> {
        if self.bytes >= self.limit && !self.has(path.as_str(), Modes::ANY) {
            Error::check_room("bytes of watches on one connection", self.bytes, self.limit)?;
        }
        let (set, set_at) = self.by_path.entry(path.clone()).or_insert_with(|| {
            self.bytes += BYTES_A_WATCH + path.as_str().len();
            Default::default()
        });
        modes.topics_beyond(*set, path).for_each(|topic| self.subscriber.subscribe(view, topic, KEY));
        *set = *set | modes;
        *set_at = view.state().zxid();
        Ok(())
    }

    pub fn remove(&mut self, path: &str, modes: Modes) {
        let Some((path, (before, set_at))) = self.by_path.remove_entry(path) else { return };
        let after = Modes(before.0 & !modes.0);
        before.topics_beyond(after, &path).for_each(|topic| self.subscriber.unsubscribe(&topic, KEY));
        if after == Modes::default() {
            self.bytes -= BYTES_A_WATCH + path.as_str().len();
        } else {
            self.by_path.insert(path, (after, set_at));
        }
    }

    /// Whether a watch on the path fires, which uses up those that fire once.
    ///
    /// A connection that is behind may have set one again since the write, and that must stay. Then it may get an event
    /// for which it has no watch, which clients ignore.
    fn trigger(&mut self, path: &str, once: Modes, zxid: Zxid) -> bool {
        let Some(&(modes, set_at)) = self.by_path.get(path) else { return false };
        if modes.intersects(once) && set_at < zxid {
            self.remove(path, once);
        }
        modes.intersects(once | Modes::PERSISTENT)
    }

    /// However many watches match, the client gets one event for the node and one for its parent.
    pub fn fire(&mut self, event: &Event, zxid: Zxid, caller: &Caller, outbox: &mut Outbox) {
        let (kind, once) = match event.kind {
            EventKind::Created => (EventType::Created, Modes::DATA),
            EventKind::DataChanged => (EventType::DataChanged, Modes::DATA),
            EventKind::Deleted => (EventType::Deleted, Modes::DATA | Modes::CHILDREN),
            EventKind::AclChanged | EventKind::RecipeStateChanged => return,
        };
        let path = event.path.as_str();
        let fires = self.trigger(path, once, zxid)
            || event.path.upwards().any(|above| self.has(above, Modes::RECURSIVE));
        if fires && event.may_read(caller) {
            outbox.event(kind, path, zxid);
        }
        if let Some((parent, _)) = event.path.split().filter(|_| event.changes_children())
            && self.trigger(parent, Modes::CHILDREN, zxid)
            && event.may_read_parent(caller)
        {
            outbox.event(EventType::ChildrenChanged, parent, zxid);
        }
    }

    /// Sets watches of a client that has reconnected, and fires those whose time came after `since`.
    pub fn restore(
        &mut self,
        view: &StateView<'_>,
        caller: &Caller,
        (since, entries): (Zxid, &[Restored<'_>]),
        outbox: &mut Outbox,
    ) -> Result<(), Code> {
        // Java's client would take an event's zxid to mean that it has seen all up to there.
        const NO_ZXID: Zxid = Zxid(u64::MAX);
        for &(path, modes, awaited) in entries {
            let missed = awaited.and_then(|awaited| match (view.state().view(caller).read(path), awaited) {
                (Ok(_), EventType::Created) => Some(awaited),
                (Ok(node), EventType::DataChanged) => (node.mzxid > since).then_some(awaited),
                (Ok(node), _) => (node.pzxid() > since).then_some(awaited),
                (Err(Error::NoNode(_)), EventType::DataChanged | EventType::ChildrenChanged) => {
                    Some(EventType::Deleted)
                }
                (Err(_), _) => None,
            });
            match missed {
                Some(kind) => outbox.event(kind, path.as_str(), NO_ZXID),
                None => self.add(view, path, modes)?,
            }
        }
        Ok(())
    }
}
