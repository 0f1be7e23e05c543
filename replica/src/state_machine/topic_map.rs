//! A map from topics, which finds those that an event concerns.

use std::hash::Hash;

use foldhash::HashMap;
use latchd_core::{Event, HoldId, Path, SessionId, Topic};

/// One table for each kind, so that an event is looked up by borrowed text and an entry is small.
pub(super) struct TopicMap<V> {
    nodes: HashMap<Path, V>,
    children: HashMap<Path, V>,
    subtrees: HashMap<Path, V>,
    sessions: HashMap<SessionId, V>,
    holds: HashMap<(SessionId, HoldId), V>,
}

impl<V> Default for TopicMap<V> {
    fn default() -> Self {
        Self {
            nodes: HashMap::default(),
            children: HashMap::default(),
            subtrees: HashMap::default(),
            sessions: HashMap::default(),
            holds: HashMap::default(),
        }
    }
}

impl<V> TopicMap<V> {
    pub fn get_mut(&mut self, topic: &Topic) -> Option<&mut V> {
        match topic {
            Topic::Node(path) => self.nodes.get_mut(path),
            Topic::Children(path) => self.children.get_mut(path),
            Topic::Subtree(path) => self.subtrees.get_mut(path),
            Topic::Session(session) => self.sessions.get_mut(session),
            Topic::Hold(session, hold) => self.holds.get_mut(&(*session, *hold)),
        }
    }

    pub fn get_or_default(&mut self, topic: Topic) -> &mut V
    where
        V: Default,
    {
        match topic {
            Topic::Node(path) => self.nodes.entry(path).or_default(),
            Topic::Children(path) => self.children.entry(path).or_default(),
            Topic::Subtree(path) => self.subtrees.entry(path).or_default(),
            Topic::Session(session) => self.sessions.entry(session).or_default(),
            Topic::Hold(session, hold) => self.holds.entry((session, hold)).or_default(),
        }
    }

    pub fn remove(&mut self, topic: &Topic) {
        match topic {
            Topic::Node(path) => remove(&mut self.nodes, path),
            Topic::Children(path) => remove(&mut self.children, path),
            Topic::Subtree(path) => remove(&mut self.subtrees, path),
            Topic::Session(session) => remove(&mut self.sessions, session),
            Topic::Hold(session, hold) => remove(&mut self.holds, &(*session, *hold)),
        }
    }

    /// `found` gets each topic as its kind and its path, with its value.
    pub fn for_event(&self, event: &Event, mut found: impl FnMut(fn(Path) -> Topic, &Path, &V)) {
        let mut look = |table: &HashMap<Path, V>, kind, path: &str| {
            table.get_key_value(path).into_iter().for_each(|(path, value)| found(kind, path, value));
        };
        look(&self.nodes, Topic::Node as fn(Path) -> Topic, event.path.as_str());
        if !self.children.is_empty()
            && event.changes_children()
            && let Some((parent, _)) = event.path.split()
        {
            look(&self.children, Topic::Children, parent);
        }
        if !self.subtrees.is_empty() {
            event.path.upwards().for_each(|path| look(&self.subtrees, Topic::Subtree, path));
        }
    }
}

fn remove<K: Hash + Eq, V>(table: &mut HashMap<K, V>, key: &K) {
    table.remove(key);
    if table.capacity() > 1024 && table.len() < table.capacity() / 8 {
        table.shrink_to_fit();
    }
}
