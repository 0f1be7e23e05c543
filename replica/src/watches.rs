//! Who on this member wants to hear of what.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use latchd_core::{Changes, Event, HoldId, Notice, Path, SessionId};
use smallvec::SmallVec;

use crate::View;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// Every event of this node, which need not exist.
    Node(Path),
    /// The creation and the deletion of its children.
    Children(Path),
    /// Every event of this node and of all below it.
    Subtree(Path),
    /// The session is resumed, closed or expired.
    Session(SessionId),
    /// The hold is released or exchanged.
    Hold(SessionId, HoldId),
}

impl Topic {
    pub fn covers(&self, event: &Event) -> bool {
        match self {
            Self::Node(path) => event.path == *path,
            Self::Children(path) => {
                event.changes_children()
                    && event.path.split().is_some_and(|(parent, _)| parent == path.as_str())
            }
            Self::Subtree(path) => event.path.below(path).is_some(),
            Self::Session(_) | Self::Hold(..) => false,
        }
    }
}

/// A watch stays until it is removed, and checks no ACL: both are the watcher's job.
pub trait Watcher: Send + Sync {
    /// Called once for each command that touches any of its topics, right after that is applied and
    /// before its sender hears. `events` has each match once, in order; session and hold topics add
    /// none. It runs inside the apply loop, so it must be quick, and read through `view` alone.
    fn changed(self: Arc<Self>, view: &View<'_>, events: &[&Event]);
}

type Shared = Arc<dyn Watcher>;

fn address(watcher: &Shared) -> usize {
    Arc::as_ptr(watcher).addr()
}

/// Most topics have one watcher, and a few have thousands.
enum Audience {
    One(Shared),
    Many(Box<IndexMap<usize, Shared, RandomState>>),
}

impl Audience {
    fn iter(&self) -> impl Iterator<Item = &Shared> {
        let (one, many) = match self {
            Self::One(watcher) => (Some(watcher), None),
            Self::Many(watchers) => (None, Some(watchers.values())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }
}

struct Table<K>(HashMap<K, Audience>);

impl<K> Default for Table<K> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Hash + Eq + Clone> Table<K> {
    fn add(&mut self, key: K, watcher: Shared) -> bool {
        let audience = match self.0.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Audience::One(watcher));
                return true;
            }
        };
        match audience {
            Audience::One(first) if address(first) == address(&watcher) => false,
            Audience::One(first) => {
                let both = [first.clone(), watcher].map(|watcher| (address(&watcher), watcher));
                *audience = Audience::Many(Box::new(both.into_iter().collect()));
                true
            }
            Audience::Many(watchers) => watchers.insert(address(&watcher), watcher).is_none(),
        }
    }

    fn remove(&mut self, key: &K, watcher: usize) -> bool {
        let (removed, emptied) = match self.0.get_mut(key) {
            None => (false, false),
            Some(Audience::One(only)) => (address(only) == watcher, address(only) == watcher),
            Some(Audience::Many(watchers)) => (watchers.swap_remove(&watcher).is_some(), watchers.is_empty()),
        };
        if emptied {
            self.0.remove(key);
            if self.0.capacity() > 1024 && self.0.len() < self.0.capacity() / 8 {
                self.0.shrink_to_fit();
            }
        }
        removed
    }
}

#[derive(Default)]
pub(crate) struct Watches {
    nodes: Table<Path>,
    children: Table<Path>,
    subtrees: Table<Path>,
    sessions: Table<(SessionId, Option<HoldId>)>,
    pub count: usize,
}

impl Watches {
    pub fn add(&mut self, topic: Topic, watcher: Shared) {
        self.count += usize::from(match topic {
            Topic::Node(path) => self.nodes.add(path, watcher),
            Topic::Children(path) => self.children.add(path, watcher),
            Topic::Subtree(path) => self.subtrees.add(path, watcher),
            Topic::Session(session) => self.sessions.add((session, None), watcher),
            Topic::Hold(session, hold) => self.sessions.add((session, Some(hold)), watcher),
        });
    }

    pub fn remove(&mut self, topic: &Topic, watcher: &dyn Watcher) {
        let watcher = std::ptr::from_ref(watcher).addr();
        self.count -= usize::from(match topic {
            Topic::Node(path) => self.nodes.remove(path, watcher),
            Topic::Children(path) => self.children.remove(path, watcher),
            Topic::Subtree(path) => self.subtrees.remove(path, watcher),
            Topic::Session(session) => self.sessions.remove(&(*session, None), watcher),
            Topic::Hold(session, hold) => self.sessions.remove(&(*session, Some(*hold)), watcher),
        });
    }

    /// Each watcher that the changes concern, with the index of each event that does.
    fn concerned(&self, changes: &Changes) -> Calls {
        let mut calls = Calls::new();
        let mut call = |audience: Option<&Audience>, event| {
            for watcher in audience.into_iter().flat_map(Audience::iter) {
                calls.push(Call { watcher: watcher.clone(), event, turn: calls.len() });
            }
        };
        for (index, event) in changes.events.iter().enumerate().filter(|_| self.count > self.sessions.0.len())
        {
            call(self.nodes.0.get(&event.path), Some(index));
            if let Some((parent, _)) = event.path.split().filter(|_| event.changes_children()) {
                call(self.children.0.get(parent), Some(index));
            }
            if !self.subtrees.0.is_empty() {
                event.path.upwards().for_each(|path| call(self.subtrees.0.get(path), Some(index)));
            }
        }
        for notice in &changes.notices {
            let key = match *notice {
                Notice::Detached(session) => (session, None),
                Notice::HoldChanged(session, hold) => (session, Some(hold)),
            };
            call(self.sessions.0.get(&key), None);
        }
        calls
    }
}

struct Call {
    watcher: Shared,
    event: Option<usize>,
    turn: usize,
}

type Calls = SmallVec<Call, 4>;

/// Watchers are called with the table unlocked, so that they can change their watches. Their order
/// does not depend on where they lie in memory, so a run can be replayed.
pub(crate) fn announce(view: &View<'_>, changes: &Changes) {
    let mut calls = view.watches.lock().concerned(changes);
    calls.sort_unstable_by_key(|call| (address(&call.watcher), call.turn));
    calls.dedup_by_key(|call| (address(&call.watcher), call.event));
    let mut by_watcher: SmallVec<_, 4> =
        calls.chunk_by(|a, b| address(&a.watcher) == address(&b.watcher)).collect();
    by_watcher.sort_unstable_by_key(|calls| calls[0].turn);
    for calls in by_watcher {
        let events: SmallVec<_, 4> =
            calls.iter().filter_map(|call| Some(&changes.events[call.event?])).collect();
        calls[0].watcher.clone().changed(view, &events);
    }
}
