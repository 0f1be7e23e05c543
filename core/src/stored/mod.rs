//! What the log, snapshots and backups hold. These types are the format, so those in memory are free to change.
//!
//! They are encoded by position. Never change or reorder a field or a variant that a release has written. A
//! new cluster version adds variants at the end of an enum, under a comment that names it.

mod commands;
mod convert;
mod records;
mod values;

use serde::{Deserialize, Serialize};

pub(crate) use self::convert::Stores;
pub(crate) use self::records::Record;

/// A command as the log holds it.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredCommand(commands::Command);

impl From<&crate::Command> for StoredCommand {
    fn from(command: &crate::Command) -> Self {
        Self(Stores::store(command))
    }
}

impl From<StoredCommand> for crate::Command {
    fn from(StoredCommand(command): StoredCommand) -> Self {
        command.load()
    }
}

/// One part of the state, as a snapshot or a backup holds it.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredRecord(pub(crate) Record);

impl StoredRecord {
    pub fn is_node(&self) -> bool {
        matches!(self.0, Record::Root { .. } | Record::Node { .. })
    }
}
