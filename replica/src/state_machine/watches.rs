//! Who on this member wants to hear of what.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use latchd_core::{Changes, HoldId, Notice, Path, SessionId, Topic};
use smallvec::SmallVec;

pub(super) fn address<W: ?Sized>(watcher: &Arc<W>) -> usize {
    Arc::as_ptr(watcher).addr()
}

/// Most topics have one watcher, and a few have thousands.
enum Audience<W: ?Sized> {
    One(Arc<W>),
    Many(Box<IndexMap<usize, Arc<W>, RandomState>>),
}

impl<W: ?Sized> Audience<W> {
    fn iter(&self) -> impl Iterator<Item = &Arc<W>> {
        let (one, many) = match self {
            Self::One(watcher) => (Some(watcher), None),
            Self::Many(watchers) => (None, Some(watchers.values())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }
}

struct Table<K, W: ?Sized>(HashMap<K, Audience<W>>);

impl<K: Hash + Eq + Clone, W: ?Sized> Table<K, W> {
    fn new() -> Self {
        Self(HashMap::default())
    }

    fn add(&mut self, key: K, watcher: Arc<W>) -> bool {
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

/// `W` is a watcher, of which the table needs only the address.
pub(crate) struct WatchTable<W: ?Sized> {
    nodes: Table<Path, W>,
    children: Table<Path, W>,
    subtrees: Table<Path, W>,
    sessions: Table<(SessionId, Option<HoldId>), W>,
    pub count: usize,
}

impl<W: ?Sized> Default for WatchTable<W> {
    fn default() -> Self {
        Self {
            nodes: Table::new(),
            children: Table::new(),
            subtrees: Table::new(),
            sessions: Table::new(),
            count: 0,
        }
    }
}

impl<W: ?Sized> WatchTable<W> {
    pub fn add(&mut self, topic: Topic, watcher: Arc<W>) {
        self.count += usize::from(match topic {
            Topic::Node(path) => self.nodes.add(path, watcher),
            Topic::Children(path) => self.children.add(path, watcher),
            Topic::Subtree(path) => self.subtrees.add(path, watcher),
            Topic::Session(session) => self.sessions.add((session, None), watcher),
            Topic::Hold(session, hold) => self.sessions.add((session, Some(hold)), watcher),
        });
    }

    /// `watcher` is its address.
    pub(super) fn remove_at(&mut self, topic: &Topic, watcher: usize) {
        self.count -= usize::from(match topic {
            Topic::Node(path) => self.nodes.remove(path, watcher),
            Topic::Children(path) => self.children.remove(path, watcher),
            Topic::Subtree(path) => self.subtrees.remove(path, watcher),
            Topic::Session(session) => self.sessions.remove(&(*session, None), watcher),
            Topic::Hold(session, hold) => self.sessions.remove(&(*session, Some(*hold)), watcher),
        });
    }

    /// Each watcher that the changes concern, with the index of each event that does.
    pub(super) fn concerned(&self, changes: &Changes) -> Calls<W> {
        let mut calls = Calls::new();
        let mut call = |audience: Option<&Audience<W>>, event| {
            for watcher in audience.into_iter().flat_map(Audience::iter) {
                calls.push(Call { watcher: watcher.clone(), event, order: calls.len() });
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

pub(super) struct Call<W: ?Sized> {
    pub watcher: Arc<W>,
    pub event: Option<usize>,
    pub order: usize,
}

type Calls<W> = SmallVec<Call<W>, 4>;
