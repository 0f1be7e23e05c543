//! The nodes and the indexes over them. Every change goes through here, unchecked.

use imbl::{OrdMap, OrdSet};
use triomphe::Arc;

use crate::holds::Estate;
use crate::path::names;
use crate::pool::Pool;
use crate::quota::Usage;
use crate::restore::Restore;
use crate::{
    Acl, Caller, ClusterVersion, Data, Event, EventKind, Fate, Lifetime, Name, Node, Path, Permissions,
    SessionId, Stat, Zxid,
};

/// A clone takes constant time, and is how snapshots are cut and transactions rolled back.
#[derive(Clone)]
pub(crate) struct Tree {
    pub root: Arc<Node>,
    /// What each session owns.
    pub estates: OrdMap<SessionId, Estate>,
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
        let (root, (estates, containers, timers)) = (Arc::new(node(Acl::OPEN)), Default::default());
        let mut tree = Self {
            bytes: root.size(""),
            root,
            estates,
            containers,
            timers,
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
        tree.get_mut("/").annex_mut().created = 0;
        tree
    }
}

const CHECKED: &str = "the caller has found the node";

impl Tree {
    pub fn get(&self, path: &str) -> Option<&Node> {
        names(path).try_fold(&*self.root, Node::child)
    }

    /// The czxid tells a node from a later one at the same path.
    pub fn has(&self, path: &Path, czxid: Zxid) -> bool {
        self.get(path.as_str()).is_some_and(|node| node.czxid == czxid)
    }

    pub fn get_mut(&mut self, path: &str) -> &mut Node {
        names(path).fold(Arc::make_mut(&mut self.root), child_mut)
    }

    pub fn insert(&mut self, path: &Path, node: Node, events: &mut Vec<Event>) -> Stat {
        let (parent, name) = path.split().expect("the root exists");
        self.index(path, &node);
        let parent = self.get_mut(parent);
        let event = Event::new(EventKind::Created, path.clone(), &node, parent.acl.clone());
        let annex = parent.annex_mut();
        annex.created += 1;
        annex.pzxid = node.czxid;
        if let Some(pool) = &mut annex.pool {
            pool.admit(name.into());
        }
        annex.adopt(name.into(), node, &event.parent_acl);
        self.count_usage(path, Usage::of_one(&event.data));
        let stat = event.stat;
        events.push(event);
        stat
    }

    pub fn index(&mut self, path: &Path, node: &Node) {
        self.nodes += 1;
        self.bytes += node.size(path.name());
        match node.lifetime {
            Lifetime::Persistent => {}
            Lifetime::Ephemeral(owner) => drop(self.estate_mut(owner).ephemerals.insert(path.clone(), 0)),
            Lifetime::Container => drop(self.containers.insert(path.clone())),
            Lifetime::Ttl(_) => self.reschedule(path, None, node.due()),
        }
    }

    /// The node must have no children.
    pub fn remove(&mut self, path: &Path, zxid: Zxid, events: &mut Vec<Event>) {
        let (parent, name) = path.split().expect("the root is never deleted");
        let parent = self.get_mut(parent);
        let parent_acl = parent.acl.clone();
        let annex = parent.annex_mut();
        let (name, node) = annex.children.remove_with_key(name).expect(CHECKED);
        annex.pzxid = zxid;
        annex.line.remove(&name, &node);
        let last_sibling = annex.children.get_min().filter(|_| annex.children.len() == 1);
        let escort = last_sibling
            .filter(|(_, sibling)| sibling.marks().fate == Fate::Escort)
            .map(|(name, _)| name.clone());
        if annex.children.is_empty() {
            // Emptied maps would keep their last page.
            (annex.children, annex.line, annex.pool) = Default::default();
        } else if let Some(pool) = &mut annex.pool {
            pool.remove(&name);
        }
        self.nodes -= 1;
        self.bytes -= node.size(&name);
        match node.lifetime {
            Lifetime::Persistent => {}
            Lifetime::Ephemeral(owner) => {
                self.estates.get_mut(&owner).and_then(|estate| estate.ephemerals.remove(path));
            }
            Lifetime::Container => drop(self.containers.remove(path)),
            Lifetime::Ttl(_) => self.reschedule(path, node.due(), None),
        }
        self.count_usage(path, Usage::of_one(&node.data).undone());
        events.push(Event::new(EventKind::Deleted, path.clone(), &node, parent_acl));
        if let Some(escort) = escort.and_then(|name| Some(path.parent()?.child(&name))) {
            self.remove(&escort, zxid, events);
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
        if let Some(pool) = parent.annex.as_mut().and_then(|annex| annex.pool.as_mut()) {
            pool.unpark(name);
        }
        let node = if path.is_root() { parent } else { child_mut(parent, name) };
        let (before, old_data, was_due) = (node.size(name), node.data.clone(), node.due());
        change(node);
        let (after, due, event) =
            (node.size(name), node.due(), Event::new(kind, path.clone(), node, parent_acl));
        self.reschedule(path, was_due, due);
        self.bytes = self.bytes + after - before;
        self.count_usage(path, Usage::of_replacing(&old_data, &event.data));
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

    /// The pool of a node's children, which is built when it is first needed.
    pub fn pool_mut(&mut self, parent: &str) -> &mut Pool {
        let annex = self.get_mut(parent).annex_mut();
        annex.pool.get_or_insert_with(|| {
            let mut pool = Pool::default();
            annex.children.keys().for_each(|name: &Name| pool.admit(name.clone()));
            pool
        })
    }

    pub fn estate_mut(&mut self, session: SessionId) -> &mut Estate {
        self.estates.entry(session).or_default()
    }
}

fn child_mut<'a>(parent: &'a mut Node, name: &str) -> &'a mut Node {
    Arc::make_mut(parent.annex_mut().children.get_mut(name).expect(CHECKED))
}
