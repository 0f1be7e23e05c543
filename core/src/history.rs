//! Earlier values of a node, and one on trial. They live in the node, so its ACL guards them and they go
//! with it.

use std::collections::VecDeque;

use crate::execute::Execution;
use crate::guard::Secrecy;
use crate::{
    Acl, Create, Data, Effect, Error, EventKind, Lifetime, Path, Permissions, Stat, Target, Version, View,
    Zxid, limits,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    pub version: Version,
    pub data: Data,
    pub zxid: Zxid,
    pub time: i64,
}

impl Revision {
    pub(crate) fn of(data: &Data, stat: &Stat) -> Option<Self> {
        let Stat { version, mzxid: zxid, mtime: time, .. } = *stat;
        (!data.is_null()).then(|| Self { version, data: data.clone(), zxid, time })
    }
}

/// A value that may become the next. Any change to the node's data ends the trial.
#[derive(Clone, Debug)]
pub struct Trial {
    /// Null once it is withdrawn.
    pub data: Data,
    /// Says who is to try it.
    pub audience: Data,
    pub zxid: Zxid,
    pub time: i64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct History(pub VecDeque<Revision>);

impl History {
    pub fn push(&mut self, revision: Revision) {
        self.0.push_back(revision);
        while self.0.len() > limits::HISTORY_REVISIONS || self.size() > limits::HISTORY_BYTES {
            self.0.pop_front();
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Revision> {
        self.0.iter()
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|revision| revision.data.bytes().len()).sum()
    }
}

impl View<'_> {
    /// The node's value at that version, if it still has it.
    pub fn revision(self, path: &Path, version: Version) -> Result<Revision, Error> {
        let found = self.read(path)?.revisions().find(|revision| revision.version == version);
        found.ok_or_else(|| Error::NoRevision { path: path.clone(), revision: version.0 })
    }
}

impl Execution<'_> {
    pub fn revise(&mut self, path: Path, data: Data, acl: Acl) -> Result<Effect, Error> {
        if self.tree.get(path.as_str()).is_none() {
            let create = Create { target: Target::Exact(path), data, acl, lifetime: Lifetime::Persistent };
            return self.create(create, |node| {
                node.version = Version(1);
                node.annex_mut().history = Some(History::default());
            });
        }
        self.view().access(&path, Permissions::WRITE)?;
        self.take_over(&path, acl, Secrecy::Secret)?;
        self.write_data(&path, data, None, |node| {
            if node.history().is_none() {
                let earlier = node.revision();
                let history = node.annex_mut().history.insert(Default::default());
                earlier.into_iter().for_each(|earlier| history.push(earlier));
            }
        })
    }

    pub fn erase(&mut self, path: &Path) -> Result<(), Error> {
        let node = self.view().access(path, Permissions::WRITE)?;
        if node.data.is_null() {
            return Err(Error::NoNode(path.clone()));
        }
        if node.child_count() == 0 {
            return self.delete(path, None);
        }
        self.set_data(path, Data::NULL, None, |node| node.annex_mut().history = None).map(drop)
    }

    pub fn revert(&mut self, path: Path, to: Version) -> Result<Effect, Error> {
        let earlier = self.view().revision(&path, to)?;
        self.revise(path, earlier.data, Acl::OPEN)
    }

    pub fn propose(&mut self, path: Path, data: Data, audience: Data) -> Result<Effect, Error> {
        let node = self.view().access(&path, Permissions::WRITE)?;
        if node.data.is_null() {
            return Err(Error::NoNode(path));
        }
        if data.is_null() {
            self.on_trial(&path)?;
        }
        let trial = Some(Box::new(Trial { data, audience, zxid: self.zxid, time: self.time }));
        self.prepare_change();
        Ok(Effect::Changed(
            self.tree.update(&path, EventKind::Marked, self.events, |node| node.annex_mut().trial = trial),
        ))
    }

    pub fn promote(&mut self, path: Path) -> Result<Effect, Error> {
        let data = self.on_trial(&path)?;
        self.revise(path, data, Acl::OPEN)
    }

    fn on_trial(&self, path: &Path) -> Result<Data, Error> {
        let data = self.view().access(path, Permissions::WRITE)?.trial().map(|trial| trial.data.clone());
        data.filter(|data| !data.is_null()).ok_or_else(|| Error::NoTrial(path.clone()))
    }
}
