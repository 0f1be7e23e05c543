//! The nodes and the indexes over them. Every change goes through here, unchecked.

use imbl::{OrdMap, OrdSet};
use triomphe::Arc;

use super::claim_index::ClaimIndex;
use super::event::{Event, EventKind};
use super::hold::SessionResources;
use super::node::{Lifetime, Node, NodeKind};
use super::quota::{Usage, UsageRecorder};
use super::restore::Restore;
use super::stat::Stat;
use crate::types::{Acl, Caller, ClusterVersion, Data, Path, Permissions, SessionId, Zxid};

/// A clone takes constant time, and is how snapshots are cut and transactions rolled back.
#[derive(Clone)]
pub(crate) struct Tree {
    pub root: Arc<Node>,
    /// What each session owns.
    pub resources: OrdMap<SessionId, SessionResources>,
    pub containers: OrdSet<Path>,
    /// TTL nodes, by when they are due.
    pub timers: OrdSet<(i64, Path)>,
    pub nodes: u64,
    pub bytes: u64,
    /// Whose rules are in force.
    pub version: ClusterVersion,
    pub restore: Restore,
}

impl Default for Tree {
    fn default() -> Self {
        let node =
            |acl| Node::new(Data::new(Some(&[])).unwrap_or_default(), acl, Lifetime::Persistent, Zxid(0), 0);
        let root = Arc::new(node(Acl::OPEN));
        let mut tree = Self {
            bytes: root.size(""),
            root,
            resources: OrdMap::new(),
            containers: OrdSet::new(),
            timers: OrdSet::new(),
            nodes: 1,
            version: ClusterVersion::NEWEST,
            restore: Restore::default(),
        };
        let read_only =
            Acl::parse([("world", "anyone", Permissions::READ)], &Caller::SERVER).expect("it is valid");
        for (path, acl) in
            [(Path::ZOOKEEPER, Acl::OPEN), (Path::CONFIG, read_only), (Path::QUOTAS, Acl::OPEN)]
        {
            tree.insert(&path, node(acl), &mut Vec::new());
        }
        // As in ZooKeeper, the root's first sequence number is still 0.
        tree.get_mut("/").extra_mut().created = 0;
        tree
    }
}

impl Tree {
    pub fn get(&self, path: &str) -> Option<&Node> {
        self.root.descendant(path)
    }

    /// The czxid tells a node from a later one at the same path.
    pub fn has(&self, path: &Path, czxid: Zxid) -> bool {
        self.get(path.as_str()).is_some_and(|node| node.czxid == czxid)
    }

    pub fn get_mut(&mut self, path: &str) -> &mut Node {
        Arc::make_mut(&mut self.root).descendant_mut(path)
    }

    pub fn insert(&mut self, path: &Path, node: Node, events: &mut Vec<Event>) -> Stat {
        let (parent, name) = path.split().expect("the root exists");
        self.index(path, &node);
        let parent = self.get_mut(parent);
        let event = Event::new(EventKind::Created, path.clone(), &node, parent.acl.clone());
        let extra = parent.extra_mut();
        extra.created += 1;
        extra.pzxid = node.czxid;
        extra.extensions.iter_mut().for_each(|extension| extension.child_added(name));
        extra.add_child(name.into(), node, &event.parent_acl);
        self.usage().count(path, Usage::of_one(&event.data));
        let stat = event.stat;
        events.push(event);
        stat
    }

    /// Counts a new node, and adds it to the index of its lifetime.
    pub fn index(&mut self, path: &Path, node: &Node) {
        self.nodes += 1;
        self.bytes += node.size(path.name());
        match node.lifetime {
            Lifetime::Persistent => {}
            Lifetime::Ephemeral(owner) => drop(self.resources_mut(owner).ephemerals.insert(path.clone(), 0)),
            Lifetime::Container => drop(self.containers.insert(path.clone())),
            Lifetime::Ttl(_) => self.reschedule(path, None, node.due()),
        }
    }

    /// The node must have no children.
    pub fn remove(&mut self, path: &Path, zxid: Zxid, events: &mut Vec<Event>) {
        let (parent, name) = path.split().expect("the root is never deleted");
        let parent = self.get_mut(parent);
        let parent_acl = parent.acl.clone();
        let extra = parent.extra_mut();
        let (name, node) = extra.children.remove_with_key(name).expect("the caller has found the node");
        extra.pzxid = zxid;
        extra.claims.remove(&name, node.may_be_claim());
        let last_sibling = extra.children.get_min().filter(|_| extra.children.len() == 1);
        let ready_node = last_sibling
            .filter(|(_, sibling)| sibling.kind() == NodeKind::BarrierReady)
            .map(|(name, _)| name.clone());
        if extra.children.is_empty() {
            // Emptied maps would keep their last page.
            extra.children = OrdMap::new();
            extra.claims = ClaimIndex::default();
            extra.extensions.last_child_removed();
        } else {
            extra.extensions.iter_mut().for_each(|extension| extension.child_removed(&name));
        }
        self.nodes -= 1;
        self.bytes -= node.size(&name);
        match node.lifetime {
            Lifetime::Persistent => {}
            Lifetime::Ephemeral(owner) => {
                self.resources.get_mut(&owner).and_then(|resources| resources.ephemerals.remove(path));
            }
            Lifetime::Container => drop(self.containers.remove(path)),
            Lifetime::Ttl(_) => self.reschedule(path, node.due(), None),
        }
        self.usage().count(path, Usage::of_one(&node.data).undone());
        events.push(Event::new(EventKind::Deleted, path.clone(), &node, parent_acl));
        if let Some(ready_node) = ready_node.and_then(|name| Some(path.parent()?.child(&name))) {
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
        let parent = self.get_mut(parent);
        let parent_acl = parent.acl.clone();
        if let Some(extra) = &mut parent.extra {
            extra.extensions.iter_mut().for_each(|extension| extension.child_changed(name));
        }
        let node = if path.is_root() { parent } else { parent.child_mut(name) };
        let before = node.size(name);
        let old_data = node.data.clone();
        let was_due = node.due();
        change(node);
        let after = node.size(name);
        let due = node.due();
        let event = Event::new(kind, path.clone(), node, parent_acl);
        self.reschedule(path, was_due, due);
        self.bytes = self.bytes + after - before;
        self.usage().count(path, Usage::of_replacing(&old_data, &event.data));
        let stat = event.stat;
        events.push(event);
        stat
    }

    /// A container no longer goes by itself. Other nodes stay as they are.
    pub fn make_persistent(&mut self, path: &Path) {
        if self.containers.remove(path).is_some() {
            self.get_mut(path.as_str()).lifetime = Lifetime::Persistent;
        }
    }

    fn reschedule(&mut self, path: &Path, from: Option<i64>, to: Option<i64>) {
        from.map(|due| self.timers.remove(&(due, path.clone())));
        self.timers.extend(to.map(|due| (due, path.clone())));
    }

    pub fn usage(&mut self) -> UsageRecorder<'_> {
        UsageRecorder { root: &mut self.root, bytes: &mut self.bytes, version: self.version }
    }

    pub fn resources_mut(&mut self, session: SessionId) -> &mut SessionResources {
        self.resources.entry(session).or_default()
    }
}
