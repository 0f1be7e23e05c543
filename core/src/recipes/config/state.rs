//! What a config keeps in its node: earlier values, a gray release of the next, and a schema.

use std::collections::VecDeque;

use smol_str::SmolStr;

use crate::tree::{Event, Extension, Node, Stat, TreeView};
use crate::types::{Caller, Data, Error, Identity, Path, Version, Zxid, heap, limits};

/// Who wrote a value, and why. Either may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Note {
    pub author: SmolStr,
    pub message: SmolStr,
}

impl Note {
    /// Names the caller's logins, or its address if it has none.
    pub(super) fn by(caller: &Caller) -> Self {
        let names = caller.identities.iter().map(|identity| match identity {
            Identity::Digest(id) => id.split(':').next().unwrap_or_default(),
            other => other.id(),
        });
        let mut author = names.collect::<Vec<_>>().join(", ");
        if let Some(address) = caller.address.filter(|_| author.is_empty()) {
            author = address.to_canonical().to_string();
        }
        author.truncate(author.floor_char_boundary(limits::AUTHOR_BYTES));
        Self { author: author.into(), message: SmolStr::default() }
    }

    fn heap_size(&self) -> usize {
        heap::text(&self.author) + heap::text(&self.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
    Toml,
}

/// What a config's values must be. The member that takes a write checks that, and apply never reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    pub format: Format,
    /// Empty if a value need only be well formed.
    pub json_schema: Data,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    pub version: Version,
    pub data: Data,
    pub zxid: Zxid,
    pub time: i64,
    pub note: Note,
}

impl Revision {
    fn of(data: &Data, stat: &Stat, note: Note) -> Option<Self> {
        let Stat { version, mzxid: zxid, mtime: time, .. } = *stat;
        (!data.is_null()).then(|| Self { version, data: data.clone(), zxid, time, note })
    }
}

/// A value that may become the next. Any change to the node's data ends the gray release.
#[derive(Clone, Debug)]
pub struct GrayRelease {
    /// Null once it is aborted.
    pub data: Data,
    /// Says which subscribers get it.
    pub audience: Data,
    /// Of its last change.
    pub zxid: Zxid,
    /// Of the last change to its value, which is what subscribers acknowledge.
    pub value_zxid: Zxid,
    pub time: i64,
    pub note: Note,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ConfigState {
    /// Oldest first, without the present value. `None` until a value is published.
    pub history: Option<VecDeque<Revision>>,
    pub gray: Option<Box<GrayRelease>>,
    /// Of the present value.
    pub note: Note,
    /// With the zxid that declared it. The present value and the gray release always fit it.
    pub schema: Option<(Schema, Zxid)>,
}

impl ConfigState {
    pub(super) fn remember(&mut self, revision: Option<Revision>) {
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
        let gray = self.gray.iter().map(|gray| {
            size_of::<GrayRelease>()
                + gray.data.heap_size()
                + gray.audience.heap_size()
                + gray.note.heap_size()
        });
        let history = (self.history.iter().flatten())
            .map(|revision| size_of::<Revision>() + revision.data.heap_size() + revision.note.heap_size());
        let schema = self.schema.iter().map(|(schema, _)| schema.json_schema.heap_size());
        gray.chain(history).chain(schema).sum::<usize>() + self.note.heap_size()
    }

    fn is_value(&self) -> bool {
        self.history.is_some() || self.schema.is_some()
    }

    /// A plain set of the data counts as a publish too.
    fn replacing_data(&mut self, old: &Data, stat: &Stat) {
        let note = std::mem::take(&mut self.note);
        self.remember(Revision::of(old, stat, note));
        self.gray = None;
    }

    fn data_written_by(&mut self, caller: &Caller) {
        // A deleted config leaves a blank state, which a snapshot does not keep.
        if self.is_value() {
            self.note = Note::by(caller);
        }
    }

    fn schema_zxid(&self) -> Option<Zxid> {
        self.schema.as_ref().map(|(_, zxid)| *zxid)
    }
}

impl Node {
    /// The values that it has kept, oldest first, ending with the present one.
    pub fn revisions(&self) -> impl DoubleEndedIterator<Item = Revision> {
        self.history().into_iter().flatten().cloned().chain(self.revision())
    }

    /// The present value, unless that is null.
    pub fn revision(&self) -> Option<Revision> {
        let note = self.extension::<ConfigState>().map(|config| config.note.clone());
        Revision::of(&self.data, &self.stat(), note.unwrap_or_default())
    }

    /// With the zxid that declared it.
    pub fn schema(&self) -> Option<&(Schema, Zxid)> {
        self.extension::<ConfigState>()?.schema.as_ref()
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
    /// The value that the change left, unless that is null. It has its note while the history does.
    pub fn revision(&self, view: TreeView<'_>) -> Option<Revision> {
        let node = view.find(&self.path).ok().flatten();
        let kept = node.and_then(|node| node.revisions().rfind(|kept| kept.zxid == self.stat.mzxid));
        Revision::of(&self.data, &self.stat, kept.map(|kept| kept.note).unwrap_or_default())
    }
}

impl TreeView<'_> {
    /// The node's value at that version, if it still has it.
    pub fn revision(self, path: &Path, version: Version) -> Result<Revision, Error> {
        let found = self.read(path)?.revisions().find(|revision| revision.version == version);
        found.ok_or_else(|| Error::NoRevision { path: path.clone(), revision: version.0 })
    }
}
