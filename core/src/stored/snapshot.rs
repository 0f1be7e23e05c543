//! The state as a sequence of small records, for snapshots and backups.

use triomphe::Arc;

use super::config::ConfigDetails;
use super::convert::Stores;
use super::records::{Hold, Record, StoredRecord};
use crate::recipes::{ConfigState, Drains, InstanceLoad, Service, index_all_services};
use crate::state::{Staged, State};
use crate::tree::{Attempt, Child, Children, Effect, Node, Restore, Session, Tree};
use crate::types::{ClusterVersion, Name, Path, Permissions, Zxid};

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
            write_children(&tree.root, 1, self.version(), &mut emit)?;
            emit(Record::Staged(session.0))?;
        }
        emit(Record::Root { zxid: self.zxid.0, node: Stores::store(&*self.tree.root) })?;
        write_children(&self.tree.root, 1, self.version(), &mut emit)?;
        for (instance, drain) in Drains::all(&self.tree) {
            emit(Record::Drain(Stores::store(instance), Stores::store(drain)))?;
        }
        for (id, session) in self.sessions() {
            emit(Record::Session(id.0, Stores::store(session)))?;
        }
        for (session, resources) in &self.tree.resources {
            for (id, hold) in resources.holds.iter() {
                emit(Record::Hold(session.0, id.0, Hold::store(*id, hold)))?;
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
    version: ClusterVersion,
    emit: &mut impl FnMut(Record) -> Result<(), E>,
) -> Result<(), E> {
    parent.children().try_for_each(|(name, node)| {
        let load =
            Stores::store(&parent.extension::<Service>().and_then(|service| service.stored_load(name)));
        emit(Record::Node { depth, name: name.into(), node: Stores::store(node), load })?;
        if node.guard() != Permissions::NONE || node.quota_author().is_some() {
            let quota_author = node.quota_author().map(Stores::store);
            emit(Record::Protection { guard: node.guard().0, quota_author })?;
        }
        let config = node.extension::<ConfigState>().filter(|_| version >= ClusterVersion::V2);
        if let Some(details) = config.and_then(ConfigDetails::of) {
            emit(Record::Config(details))?;
        }
        write_children(node, depth + 1, version, emit)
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
                self.state.zxid = zxid.load();
                let Tree { version, restore, .. } = self.state.tree.clone();
                self.state.tree = Tree { version, restore, ..Tree::with_root(node.load()) };
            }
            Record::Node { depth, name, node, load } => {
                if !(1..=(self.open.len() + 1).min(crate::limits::PATH_DEPTH)).contains(&depth) {
                    return Err(MisplacedRecord);
                }
                self.close_down_to(depth - 1);
                let (parent, siblings) = match self.open.last_mut() {
                    Some((_, node, children)) => (&*node, children),
                    None => (&*self.state.tree.root, &mut self.top),
                };
                let is_in_order = name.as_str() > siblings.nodes.last().map_or("", |(last, _)| last.as_str());
                if !is_in_order || name.contains('/') || parent.owner().is_some() {
                    return Err(MisplacedRecord);
                }
                siblings.loads.extend(load.map(Stores::load));
                let path = self.open.last().map_or(&Path::ROOT, |(parent, ..)| parent).child(&name);
                self.open.push((path, node.load(), Siblings::default()));
            }
            Record::Protection { guard, quota_author } => {
                let (_, node, _) = self.open.last_mut().ok_or(MisplacedRecord)?;
                node.set_guard(Permissions(guard));
                node.set_quota_author(quota_author.map(|author| Arc::new(author.load())));
            }
            Record::Config(details) => {
                let (_, node, _) = self.open.last_mut().ok_or(MisplacedRecord)?;
                details.add_to(node.extension_mut());
            }
            Record::Drain(instance, drain) => {
                self.close_all();
                Drains::set(&mut self.state.tree, &instance.load(), Some(drain.load()))
                    .ok_or(MisplacedRecord)?;
            }
            Record::Session(id, session) => {
                let session: Session = session.load();
                self.state.result_bytes += session.results.bytes;
                self.state.sessions.insert(id.load(), Arc::new(session));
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
                let mut hold = hold.load();
                if let Some(Effect::Selected { path, data, .. }) =
                    hold.effects.as_mut().and_then(|effects| effects.last_mut())
                    && let Some(node) = self.state.tree.get(path.as_str()).filter(|node| node.data == *data)
                {
                    // They shared it when it was taken.
                    *data = node.data.clone();
                }
                self.state.tree.add_hold(session.load(), id.load(), hold);
            }
            Record::Attempt { session, hold, attempt, wait } => {
                self.state.tree.set_attempt(session.load(), hold.load(), attempt.load(), wait.load());
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> State {
        self.close_all();
        index_all_services(&mut self.state.tree);
        self.state
    }

    fn close_all(&mut self) {
        self.stage = Stage::AfterNodes;
        self.close_down_to(0);
        let children = std::mem::take(&mut self.top);
        self.state.tree.adjust("/", |root| children.join(root));
    }

    fn close_down_to(&mut self, depth: usize) {
        while self.open.len() > depth
            && let Some((path, mut node, children)) = self.open.pop()
        {
            children.join(&mut node);
            self.state.tree.index(&path, &mut node);
            let siblings = self.open.last_mut().map_or(&mut self.top, |(.., siblings)| siblings);
            siblings.nodes.push((path.name().into(), Arc::new(node)));
        }
    }
}

/// Children in order of name.
#[derive(Default)]
struct Siblings {
    nodes: Vec<(Name, Arc<Node>)>,
    /// One for each, or none.
    loads: Vec<InstanceLoad>,
}

impl Siblings {
    fn join(self, parent: &mut Node) {
        if !self.nodes.is_empty() {
            let extra = parent.extra_mut();
            let claims = |child: &Node| child.claims_below() + u32::from(child.may_be_claim());
            extra.claims_below = self.nodes.iter().map(|(_, child)| claims(child)).sum();
            extra.children = Children::from_sorted(self.nodes);
        }
        if !self.loads.is_empty() {
            *parent.extension_mut() = Service::of(parent, self.loads, None);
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
            let node = Stores::store(&Node::new(Data::NULL, crate::Acl::OPEN, lifetime, Zxid(1), 0));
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
