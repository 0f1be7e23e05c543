//! The nodes and the indexes over them. Every change goes through here, unchecked.

use imbl::{OrdMap, OrdSet};
use triomphe::Arc;

use super::children::Child;
use super::event::{Event, EventKind};
use super::hold::SessionResources;
use super::lifetime::Lifetime;
use super::memory::Memory;
use super::node::{Node, NodeKind};
use super::quota::{Usage, UsageRecorder};
use super::restore::Restore;
use super::stat::Stat;
use crate::types::{Acl, Caller, ClusterVersion, Data, Path, Permissions, SessionId, Zxid, heap};

/// A clone takes constant time, and is how snapshots are cut and transactions rolled back.
#[derive(Clone)]
pub(crate) struct Tree {
    pub root: Arc<Node>,
    /// What each session owns.
    pub resources: OrdMap<SessionId, SessionResources>,
    pub empty_containers: OrdSet<Path>,
    /// TTL nodes, by when they are due.
    pub timers: OrdSet<(i64, Path)>,
    pub nodes: u64,
    pub memory: Memory,
    /// Whose rules are in force.
    pub version: ClusterVersion,
    pub restore: Restore,
}

impl Default for Tree {
    fn default() -> Self {
        let node =
            |acl| Node::new(Data::new(Some(&[])).unwrap_or_default(), acl, Lifetime::Persistent, Zxid(0), 0);
        let mut tree = Self::with_root(node(Acl::OPEN));
        let read_only =
            Acl::parse([("world", "anyone", Permissions::READ)], &Caller::SERVER).expect("it is valid");
        for (path, acl) in
            [(Path::ZOOKEEPER, Acl::OPEN), (Path::CONFIG, read_only), (Path::QUOTAS, Acl::OPEN)]
        {
            tree.insert(&path, node(acl), &mut Vec::new());
        }
        // As in ZooKeeper, the root's first sequence number is still 0.
        tree.adjust("/", |root| root.extra_mut().created = 0);
        tree
    }
}

impl Tree {
    pub fn with_root(mut root: Node) -> Self {
        let mut memory = Memory::default();
        memory.add_node("", &mut root);
        Self {
            root: Arc::new(root),
            resources: OrdMap::new(),
            empty_containers: OrdSet::new(),
            timers: OrdSet::new(),
            nodes: 1,
            memory,
            version: ClusterVersion::NEWEST,
            restore: Restore::default(),
        }
    }

    pub fn get(&self, path: &str) -> Option<&Node> {
        self.root.descendant(path)
    }

    /// The czxid tells a node from a later one at the same path.
    pub fn has(&self, path: &Path, czxid: Zxid) -> bool {
        self.get(path.as_str()).is_some_and(|node| node.czxid == czxid)
    }

    /// Changes a node in a way that is no event, and that no index follows.
    pub fn adjust<T>(&mut self, path: &str, change: impl FnOnce(&mut Node) -> T) -> T {
        Arc::make_mut(&mut self.root).change_descendant(path, |node| self.memory.change_node(node, change))
    }

    pub fn insert(&mut self, path: &Path, mut node: Node, events: &mut Vec<Event>) -> Stat {
        let (parent_path, name) = path.split().expect("the root exists");
        self.index(path, &mut node);
        let (event, was_empty_container) = self.adjust(parent_path, |parent| {
            let was_empty_container = is_empty_container(parent);
            let event = Event::new(EventKind::Created, path.clone(), &node, parent.acl.clone());
            if let Some(extensions) = parent.extensions_mut() {
                extensions
                    .iter_mut()
                    .for_each(|extension| extension.child_added(name, &node.data, &node.acl));
            }
            let extra = parent.extra_mut();
            extra.created += 1;
            extra.claims_below += u32::from(node.may_be_claim());
            extra.pzxid = node.czxid;
            // An ephemeral node's session has its path already.
            let text = if node.owner().is_some() { path.0.clone() } else { name.into() };
            extra.children.insert(text, Arc::new(node));
            (event, was_empty_container)
        });
        if was_empty_container {
            self.forget_empty_container(parent_path);
        }
        self.usage().count(path, Usage::of_one(&event.data));
        let stat = event.stat;
        events.push(event);
        stat
    }

    /// Counts a new node, and adds it to the index of its lifetime.
    pub fn index(&mut self, path: &Path, node: &mut Node) {
        self.nodes += 1;
        self.memory.add_node(path.name(), node);
        match node.lifetime() {
            Lifetime::Ephemeral(owner) => self.change_resources(owner, |owned| owned.add_ephemeral(path)),
            Lifetime::Container if is_empty_container(node) => self.note_empty_container(path.clone()),
            Lifetime::Ttl(_) => self.reschedule(path, None, node.due()),
            Lifetime::Persistent | Lifetime::Container => {}
        }
    }

    /// The node must have no children.
    pub fn remove(&mut self, path: &Path, zxid: Zxid, events: &mut Vec<Event>) {
        let (parent_path, name) = path.split().expect("the root is never deleted");
        let (node, parent_acl, ready_node, is_emptied) = self.adjust(parent_path, |parent| {
            let extra = parent.extra_mut();
            let node = extra.children.remove(name).expect("the caller has found the node");
            extra.pzxid = zxid;
            extra.claims_below -= u32::from(node.may_be_claim());
            let was_last = parent.child_count() == 0;
            match parent.extensions_mut() {
                Some(extensions) if was_last => extensions.last_child_removed(),
                Some(extensions) => extensions.iter_mut().for_each(|extension| extension.child_removed(name)),
                None => {}
            }
            let ready_node =
                parent.only_child().filter(|(_, sibling)| sibling.kind() == NodeKind::BarrierReady);
            let ready_node = ready_node.and_then(|(name, _)| Some(path.parent()?.child(name)));
            (node, parent.acl.clone(), ready_node, is_empty_container(parent))
        });
        if let Some(parent) = is_emptied.then(|| path.parent()).flatten() {
            self.note_empty_container(parent);
        }
        self.nodes -= 1;
        self.memory.remove_node(name, &node);
        match node.lifetime() {
            Lifetime::Ephemeral(owner) if self.resources.contains_key(&owner) => {
                self.change_resources(owner, |owned| owned.remove_ephemeral(path));
            }
            Lifetime::Container => self.forget_empty_container(path.as_str()),
            Lifetime::Ttl(_) => self.reschedule(path, node.due(), None),
            Lifetime::Persistent | Lifetime::Ephemeral(_) => {}
        }
        self.usage().count(path, Usage::of_one(&node.data).undone());
        events.push(Event::new(EventKind::Deleted, path.clone(), &node, parent_acl));
        if let Some(ready_node) = ready_node {
            self.remove(&ready_node, zxid, events);
        }
    }

    pub fn update(
        &mut self,
        path: &Path,
        kind: EventKind,
        events: &mut Vec<Event>,
        change: impl FnOnce(&mut Node),
    ) -> Stat {
        let (parent, name) = path.split().unwrap_or_default();
        let memory = &mut self.memory;
        let (event, old_data, was_due, due) =
            Arc::make_mut(&mut self.root).change_descendant(parent, |parent| {
                let parent_acl = parent.acl.clone();
                let changed = parent.change_descendant(name, |node| {
                    let (old_data, was_due) = (node.data.clone(), node.due());
                    memory.change_node(node, change);
                    (Event::new(kind, path.clone(), node, parent_acl), old_data, was_due, node.due())
                });
                if let Some(extensions) = parent.extensions_mut().filter(|_| !path.is_root()) {
                    let (event, before) = (&changed.0, extensions.heap_size());
                    extensions.iter_mut().for_each(|extension| {
                        extension.child_changed(name, &event.data, &event.acl, kind != EventKind::AclChanged)
                    });
                    memory.resize(before, extensions.heap_size());
                }
                changed
            });
        self.reschedule(path, was_due, due);
        self.usage().count(path, Usage::of_replacing(&old_data, &event.data));
        let stat = event.stat;
        events.push(event);
        stat
    }

    /// A container no longer goes by itself. Other nodes stay as they are.
    pub fn make_persistent(&mut self, path: &Path) {
        if self.get(path.as_str()).is_some_and(|node| node.lifetime() == Lifetime::Container) {
            self.forget_empty_container(path.as_str());
            self.adjust(path.as_str(), |node| node.lifetime = Lifetime::Persistent.into());
        }
    }

    fn note_empty_container(&mut self, path: Path) {
        self.memory.resize(0, heap::tree_entry::<Path>() + heap::text(path.as_str()));
        self.empty_containers.insert(path);
    }

    fn forget_empty_container(&mut self, path: &str) {
        if self.empty_containers.remove(path).is_some() {
            self.memory.resize(heap::tree_entry::<Path>() + heap::text(path), 0);
        }
    }

    fn reschedule(&mut self, path: &Path, from: Option<i64>, to: Option<i64>) {
        let size = |due: Option<i64>| {
            due.map_or(0, |_| heap::tree_entry::<(i64, Path)>() + heap::text(path.as_str()))
        };
        self.memory.resize(size(from), size(to));
        from.map(|due| self.timers.remove(&(due, path.clone())));
        self.timers.extend(to.map(|due| (due, path.clone())));
    }

    pub fn usage(&mut self) -> UsageRecorder<'_> {
        UsageRecorder { root: &mut self.root, memory: &mut self.memory, version: self.version }
    }

    pub fn change_resources<T>(
        &mut self,
        session: SessionId,
        change: impl FnOnce(&mut SessionResources) -> T,
    ) -> T {
        let resources = self.resources.entry(session).or_default();
        let before = resources.heap_size();
        let result = change(resources);
        self.memory.resize(before, resources.heap_size());
        result
    }

    pub fn take_resources(&mut self, session: SessionId) -> Option<SessionResources> {
        self.resources.remove(&session).inspect(|resources| self.memory.resize(resources.heap_size(), 0))
    }
}

fn is_empty_container(node: &Node) -> bool {
    node.lifetime() == Lifetime::Container && node.child_count() == 0
}
