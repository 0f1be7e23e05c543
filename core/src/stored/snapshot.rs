//! The state as a sequence of small records, for snapshots and backups.

use triomphe::Arc;

use super::convert::Stores;
use super::records::{Record, StoredRecord};
use crate::recipes::Pool;
use crate::state::{Staged, State};
use crate::tree::{Attempt, Node, Restore};
use crate::types::{Acl, ClusterVersion, Name, Path, Permissions, Zxid};

impl State {
    /// Hands each record in turn to `emit`, and stops at its first error. Equal states give equal records, and
    /// a state of an earlier cluster version gives only that version's.
    pub fn write_records<E>(&self, mut emit: impl FnMut(StoredRecord) -> Result<(), E>) -> Result<(), E> {
        let mut emit = |record| emit(StoredRecord(record));
        if self.version() >= ClusterVersion::V2 {
            let Restore { longest_delay_ms, zxid, time, old_sessions_end, ref released } = self.tree.restore;
            emit(Record::Version2 { epoch_is_due: self.epoch_is_due, longest_delay_ms })?;
            if zxid != Zxid::default() {
                emit(Record::Restore { zxid: zxid.0, time, old_sessions_end })?;
            }
            released.iter().try_for_each(|lock| emit(Record::Released(Stores::store(lock))))?;
        }
        if let Some(Staged { session, tree }) = &self.staged {
            emit(Record::Root { zxid: self.zxid.0, node: Stores::store(&*tree.root) })?;
            write_children(&tree.root, 1, &mut emit)?;
            emit(Record::Staged(session.0))?;
        }
        emit(Record::Root { zxid: self.zxid.0, node: Stores::store(&*self.tree.root) })?;
        write_children(&self.tree.root, 1, &mut emit)?;
        for (id, session) in self.sessions() {
            emit(Record::Session(id.0, Stores::store(session)))?;
        }
        for (session, resources) in &self.tree.resources {
            for (id, hold) in &resources.holds {
                emit(Record::Hold(session.0, id.0, Stores::store(&**hold)))?;
                let wait = resources.waits.get(id).copied();
                if hold.attempt != Attempt::STREAM || wait.is_some() {
                    let attempt = hold.attempt.0;
                    let wait = Stores::store(&wait);
                    emit(Record::Attempt { session: session.0, hold: id.0, attempt, wait })?;
                }
            }
        }
        Ok(())
    }
}

fn write_children<E>(
    parent: &Node,
    depth: usize,
    emit: &mut impl FnMut(Record) -> Result<(), E>,
) -> Result<(), E> {
    parent.children().try_for_each(|(name, node)| {
        let load = Stores::store(&parent.extension::<Pool>().and_then(|pool| pool.get(name)));
        emit(Record::Node { depth, name: name.clone(), node: Stores::store(node), load })?;
        if let Some(extra) = &node.extra
            && (extra.guard != Permissions::NONE || extra.quota_author.is_some())
        {
            let quota_author = extra.quota_author.as_deref().map(Stores::store);
            emit(Record::Protection { guard: extra.guard.0, quota_author })?;
        }
        write_children(node, depth + 1, emit)
    })
}

#[derive(Debug, thiserror::Error)]
#[error("a node's record does not fit the tree")]
pub struct MisplacedRecord;

/// Builds a state from its records.
pub struct Loader {
    state: State,
    /// The root's children so far.
    top: Siblings,
    /// The nodes, from the root's child down, that may still get children, with those so far.
    open: Vec<(Path, Node, Siblings)>,
    stage: Stage,
}

/// A node that came again, or too late, would replace one that is indexed already.
#[derive(PartialEq, Eq)]
enum Stage {
    BeforeRoot,
    Nodes,
    AfterNodes,
}

impl Default for Loader {
    fn default() -> Self {
        Self {
            state: State::unfounded(),
            top: Siblings::default(),
            open: Vec::new(),
            stage: Stage::BeforeRoot,
        }
    }
}

impl Loader {
    pub fn push(&mut self, StoredRecord(record): StoredRecord) -> Result<(), MisplacedRecord> {
        match record {
            Record::Version2 { epoch_is_due, longest_delay_ms } => {
                self.state.epoch_is_due = epoch_is_due;
                self.state.tree.version = ClusterVersion::V2;
                self.state.tree.restore.longest_delay_ms = longest_delay_ms;
            }
            Record::Restore { zxid, time, old_sessions_end } => {
                let restore = &mut self.state.tree.restore;
                restore.zxid = zxid.load();
                restore.time = time;
                restore.old_sessions_end = old_sessions_end;
            }
            Record::Released(lock) => drop(self.state.tree.restore.released.insert(lock.load())),
            Record::Root { .. } if self.stage != Stage::BeforeRoot => return Err(MisplacedRecord),
            Record::Node { .. } if self.stage != Stage::Nodes => return Err(MisplacedRecord),
            Record::Root { zxid, node } => {
                self.stage = Stage::Nodes;
                let node: Node = node.load();
                self.state.zxid = zxid.load();
                self.state.tree.bytes = node.size("");
                self.state.tree.root = Arc::new(node);
                self.state.tree.nodes = 1;
            }
            Record::Node { depth, name, node, load } => {
                if !(1..=(self.open.len() + 1).min(crate::limits::PATH_DEPTH)).contains(&depth) {
                    return Err(MisplacedRecord);
                }
                self.close_down_to(depth - 1);
                let (parent, siblings) = self.innermost();
                let is_in_order = name.as_str() > siblings.0.last().map_or("", |(last, _)| last.as_str());
                if !is_in_order || name.contains('/') || parent.owner().is_some() {
                    return Err(MisplacedRecord);
                }
                let path = self.open.last().map_or(&Path::ROOT, |(parent, ..)| parent).child(&name);
                if let Some(load) = load {
                    self.innermost().0.extension_mut::<Pool>().insert(name, load.load());
                }
                let node: Node = node.load();
                self.state.tree.index(&path, &node);
                self.open.push((path, node, Siblings::default()));
            }
            Record::Protection { guard, quota_author } => {
                let (_, node, _) = self.open.last_mut().ok_or(MisplacedRecord)?;
                node.set_guard(Permissions(guard));
                node.set_quota_author(quota_author.map(|author| Arc::new(author.load())));
            }
            Record::Session(id, session) => {
                drop(self.state.sessions.insert(id.load(), Arc::new(session.load())))
            }
            Record::Staged(session) => {
                self.close_all();
                self.stage = Stage::BeforeRoot;
                let tree = std::mem::take(&mut self.state.tree);
                self.state.tree.version = tree.version;
                self.state.tree.restore = tree.restore.clone();
                self.state.staged = Some(Staged { session: session.load(), tree });
            }
            Record::Hold(session, id, hold) => {
                self.close_all();
                self.state.tree.add_hold(session.load(), id.load(), hold.load());
            }
            Record::Attempt { session, hold, attempt, wait } => {
                self.state.tree.set_attempt(session.load(), hold.load(), attempt.load(), wait.load());
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> State {
        self.close_all();
        self.state
    }

    fn close_all(&mut self) {
        self.stage = Stage::AfterNodes;
        self.close_down_to(0);
        let (root, children) = self.innermost();
        std::mem::take(children).join(root);
    }

    fn close_down_to(&mut self, depth: usize) {
        while self.open.len() > depth
            && let Some((path, mut node, children)) = self.open.pop()
        {
            children.join(&mut node);
            let (parent, siblings) = self.innermost();
            siblings.push(path.name().into(), node, &parent.acl);
        }
    }

    fn innermost(&mut self) -> (&mut Node, &mut Siblings) {
        match self.open.last_mut() {
            Some((_, node, children)) => (node, children),
            None => (Arc::make_mut(&mut self.state.tree.root), &mut self.top),
        }
    }
}

/// Children in order of name. A map that gets them all at once fills its pages, and one that gets them
/// singly leaves each page half empty.
#[derive(Default)]
struct Siblings(Vec<(Name, Arc<Node>)>);

impl Siblings {
    fn push(&mut self, name: Name, mut node: Node, parent_acl: &Acl) {
        node.acl.share_with(self.0.last().map_or(parent_acl, |(_, sibling)| &sibling.acl));
        self.0.push((name, Arc::new(node)));
    }

    fn join(self, parent: &mut Node) {
        if !self.0.is_empty() {
            let extra = parent.extra_mut();
            self.0.iter().for_each(|(name, child)| extra.claims.add(name, child.may_be_claim()));
            extra.children.extend(self.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Data, Lifetime, SessionId};

    fn load(nodes: &[(usize, &str, Lifetime)]) -> Result<(), MisplacedRecord> {
        let mut loader = Loader::default();
        nodes.iter().try_for_each(|&(depth, name, lifetime)| {
            let node = Stores::store(&Node::new(Data::NULL, Acl::OPEN, lifetime, Zxid(1), 0));
            loader.push(StoredRecord(match depth {
                0 => Record::Root { zxid: 1, node },
                _ => Record::Node { depth, name: name.into(), node, load: None },
            }))
        })
    }

    #[test]
    fn a_node_that_its_path_would_not_lead_to_is_refused() {
        let plain = Lifetime::Persistent;
        let ephemeral = Lifetime::Ephemeral(SessionId(1));
        let start = [(0, "", plain), (1, "b", ephemeral)];
        load(&[&start[..], &[(1, "c", plain), (2, "a", plain)]].concat()).unwrap();
        for (depth, name) in [(0, ""), (1, "b"), (1, "a"), (1, "c/d"), (1, ""), (2, "c")] {
            assert!(load(&[&start[..], &[(depth, name, plain)]].concat()).is_err(), "{depth} {name}");
        }
    }
}
