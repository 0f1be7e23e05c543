//! A tree that is brought in from elsewhere. It is built out of sight, and then takes the place of an
//! empty one in a single step, so nobody ever sees a part of it. Until then it belongs to a session.

use super::state_machine::{Staged, State};
use crate::tree::{Event, EventKind, Lifetime, Node, Stat, Tree};
use crate::types::{Acl, Data, Error, Path, SessionId, Zxid};

/// The nodes that every tree has, and that the source's own replace. `Path::CONFIG` stays the cluster's.
static REPLACED: [Path; 3] = [Path::ROOT, Path::ZOOKEEPER, Path::QUOTAS];
/// Leaves half of the positive zxids for the future.
const LAST_SOURCE_EPOCH: u32 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Import {
    /// Drops any import that was not finished.
    Begin,
    /// Each parent comes before its children.
    Add(Vec<Imported>),
    /// Later zxids are above this one, and above all in the nodes.
    Finish(Zxid),
}

/// A persistent node, with the stat that ZooKeeper gave for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Imported {
    pub path: Path,
    pub data: Data,
    pub acl: Acl,
    pub stat: Stat,
}

impl Imported {
    /// Undoes the sum in `Node::stat`. The children that it counts include the ephemeral ones.
    fn next_sequence(&self) -> u64 {
        u64::from(self.stat.cversion.0.cast_unsigned().wrapping_add(self.stat.num_children) / 2)
    }

    fn write_over(self, node: &mut Node) {
        let created = self.next_sequence();
        let Self { data, acl, stat, .. } = self;
        let Stat { czxid, mzxid, pzxid, ctime, mtime, version, aversion, .. } = stat;
        let lifetime = Lifetime::Persistent.into();
        let extra = node.extra.take();
        *node = Node { data, acl, lifetime, czxid, mzxid, ctime, mtime, version, aversion, extra };
        if (node.next_sequence(), node.pzxid()) != (created, pzxid) {
            let extra = node.extra_mut();
            extra.created = created;
            extra.pzxid = pzxid;
        }
    }

    fn matches(&self, node: &Node) -> bool {
        // The ephemeral children stay behind, which changes these two.
        let Stat { cversion, num_children, .. } = self.stat;
        let data_length = self.stat.data_length;
        (&node.data, &node.acl, node.next_sequence()) == (&self.data, &self.acl, self.next_sequence())
            && Stat { cversion, num_children, data_length, ..node.stat() } == self.stat
    }
}

impl State {
    /// Gives the zxid of the step.
    pub(crate) fn import(
        &mut self,
        session: SessionId,
        import: Import,
        events: &mut Vec<Event>,
    ) -> Result<Zxid, Error> {
        let zxid = self.zxid.next();
        match import {
            Import::Begin => {
                self.require_empty()?;
                self.staged = Some(Staged { session, tree: Tree::default() });
            }
            Import::Add(nodes) => {
                let mut tree = self.staged_by(session)?.clone();
                nodes.into_iter().try_for_each(|node| tree.place(node))?;
                self.staged = Some(Staged { session, tree });
            }
            Import::Finish(source) => {
                self.require_empty()?;
                let mut tree = self.staged_by(session)?.clone();
                let epoch = source.max(zxid).max(newest(&tree.root)).epoch();
                if epoch > LAST_SOURCE_EPOCH {
                    return Err(Error::Limit(format!(
                        "the source's epoch, {epoch}, is too high to go on from"
                    )));
                }
                tree.inherit(&self.tree, events);
                self.tree = tree;
                self.staged = None;
                return Ok(Zxid::start_of(epoch + 1));
            }
        }
        Ok(zxid)
    }

    /// Whether the session's import has exactly this node.
    pub fn has_staged(&self, session: SessionId, node: &Imported) -> Result<bool, Error> {
        Ok(self.staged_by(session)?.get(node.path.as_str()).is_some_and(|staged| node.matches(staged)))
    }

    fn staged_by(&self, session: SessionId) -> Result<&Tree, Error> {
        let staged = self.staged.as_ref().filter(|staged| staged.session == session);
        staged.map(|staged| &staged.tree).ok_or_else(|| Error::BadArgument("another import has begun".into()))
    }

    fn require_empty(&self) -> Result<(), Error> {
        let mut children = REPLACED.iter().flat_map(|parent| {
            let names = self.tree.get(parent.as_str()).into_iter().flat_map(Node::children);
            names.map(|(name, _)| parent.child(name))
        });
        match children.find(|path| *path != Path::CONFIG && !REPLACED.contains(path)) {
            Some(path) => Err(Error::NodeExists(path)),
            None => Ok(()),
        }
    }
}

impl Tree {
    /// Unlike a creation, it leaves the parent's counters and the quotas as they are.
    fn place(&mut self, imported: Imported) -> Result<(), Error> {
        let path = imported.path.clone();
        if REPLACED.contains(&path) {
            self.adjust(path.as_str(), |node| imported.write_over(node));
            return Ok(());
        }
        let (parent, name) = path.split().unwrap_or_default();
        match self.get(parent) {
            None => return Err(Error::NoNode(Path::parse(parent)?)),
            Some(parent) if parent.child(name).is_some() => return Err(Error::NodeExists(path)),
            Some(_) => {}
        }
        let mut node = Node::new(Data::NULL, Acl::OPEN, Lifetime::Persistent, Zxid(0), 0);
        imported.write_over(&mut node);
        self.index(&path, &mut node);
        self.adjust(parent, |parent| parent.extra_mut().children.insert(name.into(), node.into()));
        Ok(())
    }

    /// Takes over what is the cluster's own, and tells watchers of all that differs.
    fn inherit(&mut self, empty: &Self, events: &mut Vec<Event>) {
        self.resources = empty.resources.clone();
        self.memory.resize(0, self.resources.values().map(|owned| owned.heap_size()).sum());
        self.version = empty.version;
        self.restore = empty.restore.clone();
        if let Some(config) = empty.get(Path::CONFIG.as_str()) {
            self.adjust(Path::CONFIG.as_str(), |node| *node = config.clone());
        }
        self.usage().recount_all();
        announce(Path::ROOT, &self.root, &self.root.acl, events);
    }
}

fn newest(node: &Node) -> Zxid {
    node.children().map(|(_, child)| newest(child)).fold(node.mzxid.max(node.pzxid()), Zxid::max)
}

fn announce(path: Path, node: &Node, parent_acl: &Acl, events: &mut Vec<Event>) {
    if path != Path::CONFIG {
        let kind = if REPLACED.contains(&path) { EventKind::DataChanged } else { EventKind::Created };
        events.push(Event::new(kind, path.clone(), node, parent_acl.clone()));
        node.children().for_each(|(name, child)| announce(path.child(name), child, &node.acl, events));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{Attachment, Changes, Command, Loader, Password, Version};

    fn apply(state: &mut State, command: Command) -> Result<Zxid, Error> {
        Ok(state.apply(command, 0, &mut Changes::default())?.zxid)
    }

    fn begin(state: &mut State) -> Attachment {
        let open =
            Command::OpenSession { password: Password([0; 16]), timeout: Duration::ZERO, address: None };
        let by = Attachment { session: SessionId(apply(state, open).unwrap().0), epoch: 0 };
        apply(state, Command::Import(by, Import::Begin)).unwrap();
        by
    }

    /// It has had five children, and still has one that is ephemeral.
    fn node(path: &str) -> Imported {
        let stat =
            Stat { pzxid: Zxid::start_of(9), cversion: Version(9), num_children: 1, ..Stat::default() };
        Imported { path: Path::parse(path).unwrap(), data: Data::NULL, acl: Acl::OPEN, stat }
    }

    fn add(state: &mut State, by: Attachment, path: &str) -> Result<Zxid, Error> {
        apply(state, Command::Import(by, Import::Add(vec![node(path)])))
    }

    fn reloaded(state: &State) -> State {
        let mut loader = Loader::default();
        state.write_records(|record| loader.push(record)).unwrap();
        loader.finish()
    }

    #[test]
    fn an_import_is_unseen_until_it_is_finished_and_outlasts_a_snapshot() {
        let mut state = State::default();
        let by = begin(&mut state);
        add(&mut state, by, "/a").unwrap();
        let bytes = state.tree_bytes();
        let state = &mut reloaded(&state);
        assert_eq!((state.tree_bytes(), state.node_count()), (bytes, 4));
        assert!(matches!(add(state, by, "/a"), Err(Error::NodeExists(_))));
        assert!(matches!(add(state, by, "/b/c"), Err(Error::NoNode(_))));
        assert_eq!(state.has_staged(by.session, &node("/a")), Ok(true));
        let emptied = Imported { data: Data::new(Some(&[])).unwrap(), ..node("/a") };
        assert_eq!(state.has_staged(by.session, &emptied), Ok(false));

        assert_eq!(apply(state, Command::Import(by, Import::Finish(Zxid(7)))), Ok(Zxid::start_of(10)));
        let copied = state.tree.get("/a").unwrap();
        assert_eq!((copied.next_sequence(), copied.stat().cversion), (5, Version(10)));
        assert_eq!((state.tree_bytes(), state.node_count()), (reloaded(state).tree_bytes(), 5));
    }

    #[test]
    fn an_unfinished_import_goes_with_its_session_or_yields_to_the_next() {
        let state = &mut State::default();
        let first = begin(state);
        let second = begin(state);
        assert!(matches!(add(state, first, "/a"), Err(Error::BadArgument(_))));
        apply(state, Command::CloseSession(first)).unwrap();
        add(state, second, "/a").unwrap();
        assert!(state.without_sessions().staged.is_none());
        apply(state, Command::ExpireSession(second.session)).unwrap();
        assert_eq!(state.tree_bytes(), State::default().tree_bytes());
    }
}
