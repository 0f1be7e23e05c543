//! Config: a node's earlier values, and a gray release of its next.

use std::collections::VecDeque;

use crate::transaction::{Create, Secrecy, Target, Transaction};
use crate::tree::{Effect, Event, EventKind, Extension, Lifetime, Node, Stat, TreeView};
use crate::types::{Acl, Data, Error, Path, Permissions, Version, Zxid, limits};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConfigStep {
    /// Sets the data, and from now on keeps a history. A missing node is created at version 1.
    Publish { path: Path, data: Data, acl: Acl },
    /// Publishes what the history has for that version.
    RollBack { path: Path, to: Version },
    /// Starts a gray release beside the present value. Null data aborts the one under way.
    SetGray { path: Path, data: Data, audience: Data },
    /// Publishes the gray release's value.
    PromoteGray { path: Path },
    /// Drops the data and the history, and the node too unless it has children.
    Delete { path: Path },
}

impl ConfigStep {
    pub(crate) fn apply(self, tx: &mut Transaction<'_>) -> Result<Effect, Error> {
        match self {
            Self::Publish { path, data, acl } => publish(tx, path, data, acl),
            Self::RollBack { path, to } => {
                let earlier = tx.view().revision(&path, to)?;
                publish(tx, path, earlier.data, Acl::OPEN)
            }
            Self::SetGray { path, data, audience } => set_gray(tx, path, data, audience),
            Self::PromoteGray { path } => {
                let data = gray_value(tx, &path)?;
                publish(tx, path, data, Acl::OPEN)
            }
            Self::Delete { path } => delete(tx, &path).map(|()| Effect::None),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    pub version: Version,
    pub data: Data,
    pub zxid: Zxid,
    pub time: i64,
}

impl Revision {
    fn of(data: &Data, stat: &Stat) -> Option<Self> {
        let Stat { version, mzxid: zxid, mtime: time, .. } = *stat;
        (!data.is_null()).then(|| Self { version, data: data.clone(), zxid, time })
    }
}

/// A value that may become the next. Any change to the node's data ends the gray release.
#[derive(Clone, Debug)]
pub struct GrayRelease {
    /// Null once it is aborted.
    pub data: Data,
    /// Says which subscribers get it.
    pub audience: Data,
    pub zxid: Zxid,
    pub time: i64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ConfigState {
    /// Oldest first, without the present value. `None` until a value is published.
    pub history: Option<VecDeque<Revision>>,
    pub gray: Option<Box<GrayRelease>>,
}

impl ConfigState {
    fn remember(&mut self, revision: Option<Revision>) {
        let Some((history, revision)) = self.history.as_mut().zip(revision) else { return };
        history.push_back(revision);
        while history.len() > limits::HISTORY_REVISIONS || bytes_of(history) > limits::HISTORY_BYTES {
            history.pop_front();
        }
    }
}

fn bytes_of(history: &VecDeque<Revision>) -> usize {
    history.iter().map(|revision| revision.data.bytes().len()).sum()
}

impl Extension for ConfigState {
    fn heap_size(&self) -> usize {
        let gray = self
            .gray
            .iter()
            .map(|gray| size_of::<GrayRelease>() + gray.data.heap_size() + gray.audience.heap_size());
        let history =
            self.history.iter().flatten().map(|revision| size_of::<Revision>() + revision.data.heap_size());
        gray.chain(history).sum()
    }

    fn is_value(&self) -> bool {
        self.history.is_some()
    }

    /// A plain set of the data counts as a publish too.
    fn replacing_data(&mut self, old: &Data, stat: &Stat) {
        self.remember(Revision::of(old, stat));
        self.gray = None;
    }
}

impl Node {
    /// The values that it has kept, oldest first, ending with the present one.
    pub fn revisions(&self) -> impl DoubleEndedIterator<Item = Revision> {
        self.history().into_iter().flatten().cloned().chain(self.revision())
    }

    /// The present value, unless that is null.
    pub fn revision(&self) -> Option<Revision> {
        Revision::of(&self.data, &self.stat())
    }

    /// Whether a config was published on it.
    pub fn keeps_history(&self) -> bool {
        self.history().is_some()
    }

    /// The last gray release since the data changed, even if it was aborted.
    pub fn gray_release(&self) -> Option<&GrayRelease> {
        self.extension::<ConfigState>()?.gray.as_deref()
    }

    fn history(&self) -> Option<&VecDeque<Revision>> {
        self.extension::<ConfigState>()?.history.as_ref()
    }
}

impl Event {
    /// The value that the change left, unless that is null.
    pub fn revision(&self) -> Option<Revision> {
        Revision::of(&self.data, &self.stat)
    }
}

impl TreeView<'_> {
    /// The node's value at that version, if it still has it.
    pub fn revision(self, path: &Path, version: Version) -> Result<Revision, Error> {
        let found = self.read(path)?.revisions().find(|revision| revision.version == version);
        found.ok_or_else(|| Error::NoRevision { path: path.clone(), revision: version.0 })
    }
}

/// Makes a node that was just created a config, at that revision.
pub(super) fn start_history(node: &mut Node, revision: Version) {
    node.version = revision;
    node.extension_mut::<ConfigState>().history.get_or_insert_default();
}

fn publish(tx: &mut Transaction<'_>, path: Path, data: Data, acl: Acl) -> Result<Effect, Error> {
    if tx.tree.get(path.as_str()).is_none() {
        let create = Create { target: Target::Exact(path), data, acl, lifetime: Lifetime::Persistent };
        return tx.create(create, |node| start_history(node, Version(1)));
    }
    tx.view().access(&path, Permissions::WRITE)?;
    tx.take_over(&path, acl, Secrecy::Secret)?;
    tx.write_data(&path, data, None, |node| {
        // The value that a plain node had is its first revision.
        if !node.keeps_history() {
            let earlier = node.revision();
            let config = node.extension_mut::<ConfigState>();
            config.history = Some(VecDeque::new());
            config.remember(earlier);
        }
    })
}

fn delete(tx: &mut Transaction<'_>, path: &Path) -> Result<(), Error> {
    let node = tx.view().access(path, Permissions::WRITE)?;
    if node.data.is_null() {
        return Err(Error::NoNode(path.clone()));
    }
    if node.child_count() == 0 {
        return tx.delete(path, None);
    }
    tx.set_data(path, Data::NULL, None, |node| node.extension_mut::<ConfigState>().history = None).map(drop)
}

fn set_gray(tx: &mut Transaction<'_>, path: Path, data: Data, audience: Data) -> Result<Effect, Error> {
    let node = tx.view().access(&path, Permissions::WRITE)?;
    if node.data.is_null() {
        return Err(Error::NoNode(path));
    }
    if data.is_null() {
        gray_value(tx, &path)?;
    }
    let gray = Some(Box::new(GrayRelease { data, audience, zxid: tx.zxid, time: tx.time }));
    tx.prepare_change();
    Ok(Effect::Changed(tx.tree.update(&path, EventKind::RecipeStateChanged, tx.events, |node| {
        node.extension_mut::<ConfigState>().gray = gray
    })))
}

fn gray_value(tx: &Transaction<'_>, path: &Path) -> Result<Data, Error> {
    let data = tx.view().access(path, Permissions::WRITE)?.gray_release().map(|gray| gray.data.clone());
    data.filter(|data| !data.is_null()).ok_or_else(|| Error::NoGrayRelease(path.clone()))
}
