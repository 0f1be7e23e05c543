//! The watchers that look at the state again when something changes: waiters, and connections with a session.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexSet};
use latchd_core::{Changes, Notice, Topic};
use smallvec::SmallVec;

use super::audience::Audience;
use super::topic_map::TopicMap;

/// How many are called inside the apply loop for one command. The rest of a herd is called beside it.
const CALLED_AT_ONCE: usize = 256;

/// A watcher, which is known by its address.
struct Entry<W: ?Sized>(Arc<W>);

#[derive(Hash)]
struct Address(usize);

impl<W: ?Sized> Entry<W> {
    fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl<W: ?Sized> Hash for Entry<W> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Address(self.address()).hash(hasher);
    }
}

impl<W: ?Sized> PartialEq for Entry<W> {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl<W: ?Sized> Eq for Entry<W> {}

impl<W: ?Sized> Equivalent<Entry<W>> for Address {
    fn equivalent(&self, entry: &Entry<W>) -> bool {
        self.0 == entry.address()
    }
}

pub(crate) struct WatchTable<W: ?Sized> {
    audiences: TopicMap<Audience<Entry<W>>>,
    /// Topics that have changed, and whose watchers have yet to be called.
    overdue: IndexSet<Topic, RandomState>,
    pub count: usize,
}

impl<W: ?Sized> Default for WatchTable<W> {
    fn default() -> Self {
        Self { audiences: TopicMap::default(), overdue: IndexSet::default(), count: 0 }
    }
}

impl<W: ?Sized> WatchTable<W> {
    pub fn add(&mut self, topic: Topic, watcher: Arc<W>) {
        self.count += usize::from(self.audiences.get_or_default(topic).insert(Entry(watcher)));
    }

    pub fn remove(&mut self, topic: &Topic, watcher: *const W) {
        let Some(audience) = self.audiences.get_mut(topic) else { return };
        self.count -= usize::from(audience.remove(&Address(watcher.addr())));
        if audience.len() == 0 {
            self.audiences.remove(topic);
        }
    }

    /// Each watcher to call now, once. The others become overdue.
    pub(super) fn concerned(&mut self, changes: &Changes) -> SmallVec<Arc<W>, 4> {
        let mut calls = SmallVec::<Arc<W>, 4>::new();
        let mut call = |audience: &Audience<Entry<W>>, topic: &dyn Fn() -> Topic| {
            if calls.len() + audience.len() > CALLED_AT_ONCE {
                self.overdue.insert(topic());
                return;
            }
            for Entry(watcher) in audience.iter() {
                if !calls.iter().any(|called| Arc::ptr_eq(called, watcher)) {
                    calls.push(watcher.clone());
                }
            }
        };
        for event in &changes.events {
            self.audiences.for_event(event, |kind, path, audience| call(audience, &|| kind(path.clone())));
        }
        let mut detached = Vec::new();
        for notice in &changes.notices {
            match notice {
                Notice::HoldChanged(topic) => {
                    self.audiences
                        .get_mut(topic)
                        .into_iter()
                        .for_each(|audience| call(audience, &|| topic.clone()));
                }
                // Its connections must not answer another request.
                Notice::Detached(session) => {
                    detached.extend(watchers_of(&mut self.audiences, &Topic::Session(*session)))
                }
            }
        }
        calls.extend(detached);
        calls
    }

    pub(super) fn has_overdue(&self) -> bool {
        !self.overdue.is_empty()
    }

    pub(super) fn take_overdue(&mut self) -> impl Iterator<Item = Topic> + use<W> {
        std::mem::take(&mut self.overdue).into_iter()
    }

    pub(super) fn watchers_of(&mut self, topic: &Topic) -> Vec<Arc<W>> {
        watchers_of(&mut self.audiences, topic)
    }
}

fn watchers_of<W: ?Sized>(audiences: &mut TopicMap<Audience<Entry<W>>>, topic: &Topic) -> Vec<Arc<W>> {
    audiences
        .get_mut(topic)
        .into_iter()
        .flat_map(|audience| audience.iter().map(|entry| entry.0.clone()))
        .collect()
}
