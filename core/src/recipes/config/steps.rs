//! The steps that change a config.

use std::collections::VecDeque;

use smol_str::SmolStr;

use super::state::{ConfigState, GrayRelease, Note, Schema};
use crate::transaction::{Create, Secrecy, Target, Transaction, Validation};
use crate::tree::{Effect, EventKind, Extension, Lifetime, Node};
use crate::types::{Acl, ClusterVersion, Data, Error, Path, Permissions, Version, Zxid};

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
    /// Drops the data, the history and the schema, and the node too unless it has children.
    Delete { path: Path },
    /// Gives a message to the value or the gray release that the step before it wrote.
    SetMessage { path: Path, message: SmolStr },
    /// `validated` is the node's `values_zxid` when its values were found to fit the schema.
    SetSchema { path: Path, schema: Option<Schema>, validated: Zxid },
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
            Self::PromoteGray { path } => promote(tx, path),
            Self::Delete { path } => delete(tx, &path).map(|()| Effect::None),
            Self::SetMessage { path, message } => set_message(tx, &path, message).map(|()| Effect::None),
            Self::SetSchema { path, schema, validated } => {
                set_schema(tx, path, schema, validated).map(|()| Effect::None)
            }
        }
    }
}

impl Node {
    /// The last change to its value or its gray release, or zero while it has no value.
    pub fn values_zxid(&self) -> Zxid {
        let published = if self.data.is_null() { Zxid::default() } else { self.mzxid };
        self.gray_release().map_or(published, |gray| gray.zxid)
    }
}

/// For what no watch needs to hear of. The node exists.
fn adjust(tx: &mut Transaction<'_>, path: &Path, change: impl FnOnce(&mut ConfigState)) {
    tx.prepare_change();
    tx.tree.adjust(path.as_str(), |node| change(node.extension_mut()));
}

/// Cluster version 1 stores none.
fn new_note(tx: &Transaction<'_>) -> Note {
    if tx.is_at_least(ClusterVersion::V2) { Note::by(tx.caller) } else { Note::default() }
}

/// Makes a node that was just created a config, at that revision.
pub(crate) fn start_history(node: &mut Node, revision: Version) {
    node.version = revision;
    node.extension_mut::<ConfigState>().history.get_or_insert_default();
}

fn publish(tx: &mut Transaction<'_>, path: Path, data: Data, acl: Acl) -> Result<Effect, Error> {
    if tx.tree.get(path.as_str()).is_none() {
        let create = Create { target: Target::Exact(path), data, acl, lifetime: Lifetime::Persistent };
        let note = new_note(tx);
        return tx.create(create, |node| {
            start_history(node, Version(1));
            node.extension_mut::<ConfigState>().note = note;
        });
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
    let (has_schema, is_leaf) = (node.schema().is_some(), node.child_count() == 0);
    if node.data.is_null() && !has_schema {
        return Err(Error::NoNode(path.clone()));
    }
    if has_schema {
        tx.expect_many_changes();
        adjust(tx, path, |config| config.schema = None);
    }
    if is_leaf {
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
        gray_release(tx, &path)?;
    } else {
        tx.check_validated(&path, node)?;
    }
    let same_value =
        node.gray_release().filter(|gray| gray.data == data && tx.is_at_least(ClusterVersion::V2));
    let value_zxid = same_value.map_or(tx.zxid, |gray| gray.value_zxid);
    let message = same_value.map(|gray| gray.note.message.clone()).unwrap_or_default();
    let note = Note { message, ..new_note(tx) };
    let gray = Some(Box::new(GrayRelease { data, audience, zxid: tx.zxid, value_zxid, time: tx.time, note }));
    tx.prepare_change();
    Ok(Effect::Changed(tx.tree.update(&path, EventKind::RecipeStateChanged, tx.events, |node| {
        node.extension_mut::<ConfigState>().gray = gray
    })))
}

fn gray_release(tx: &Transaction<'_>, path: &Path) -> Result<GrayRelease, Error> {
    let gray = tx.view().access(path, Permissions::WRITE)?.gray_release().cloned();
    gray.filter(|gray| !gray.data.is_null()).ok_or_else(|| Error::NoGrayRelease(path.clone()))
}

fn promote(tx: &mut Transaction<'_>, path: Path) -> Result<Effect, Error> {
    let GrayRelease { data, note, .. } = gray_release(tx, &path)?;
    // A gray value always fits the present schema.
    let schema = tx.tree.get(path.as_str()).and_then(|node| node.extension::<ConfigState>()?.schema_zxid());
    let validation = schema.map(|schema| Validation { schema, fault: None });
    let effect = tx.with_validation(validation, |tx| publish(tx, path.clone(), data, Acl::OPEN))?;
    adjust(tx, &path, |config| config.note.message = note.message);
    Ok(effect)
}

/// It needs no permission, since the step before it may have given the node an ACL that shuts its writer out.
fn set_message(tx: &mut Transaction<'_>, path: &Path, message: SmolStr) -> Result<(), Error> {
    let written = tx.tree.get(path.as_str()).filter(|node| node.values_zxid() == tx.zxid);
    written.ok_or_else(|| Error::NoNode(path.clone()))?;
    adjust(tx, path, |config| match &mut config.gray {
        Some(gray) => gray.note.message = message,
        None => config.note.message = message,
    });
    Ok(())
}

fn set_schema(
    tx: &mut Transaction<'_>,
    path: Path,
    schema: Option<Schema>,
    validated: Zxid,
) -> Result<(), Error> {
    let node = tx.view().access(&path, Permissions::WRITE)?;
    if schema.is_some() && node.values_zxid() != validated {
        return Err(Error::SchemaRace(path));
    }
    let declared = schema.map(|schema| (schema, tx.zxid));
    if declared.is_some() {
        adjust(tx, &path, |config| config.schema = declared);
        tx.tree.make_persistent(&path);
    } else if node.schema().is_some() {
        adjust(tx, &path, |config| config.schema = None);
    }
    Ok(())
}
