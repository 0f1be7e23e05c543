//! Small values, each in a file of its own that is replaced atomically.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::disk::Directory;
use super::error::StorageError;
use super::format::FIRST_FORMAT;
use super::locks::Locks;
use super::records::{FileKind, RecordReader, RecordWriter};
use super::staged::Staged;

pub(super) const STATE_SUFFIX: &str = ".state";

#[derive(Clone)]
pub struct DataDir {
    dir: Directory,
    _locks: Arc<Locks>,
}

impl DataDir {
    pub(super) fn new(dir: Directory, locks: Arc<Locks>) -> Self {
        Self { dir, _locks: locks }
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, StorageError> {
        read_value(&self.dir, &format!("{name}{STATE_SUFFIX}"))
    }

    /// The value is durable on return. A crash leaves the old value or the new.
    pub fn write<T: Serialize>(&self, name: &str, value: &T) -> Result<(), StorageError> {
        write_value(&self.dir, &format!("{name}{STATE_SUFFIX}"), value)
    }
}

pub(super) fn read_value<T: DeserializeOwned>(
    dir: &Directory,
    name: &str,
) -> Result<Option<T>, StorageError> {
    let Some(file) = dir.open_if_present(name)? else { return Ok(None) };
    let mut records = RecordReader::new(file.reader(0), FileKind::State, &file.path.to_string_lossy())?;
    let value = records.require()?;
    records.check_rest()?;
    Ok(Some(value))
}

pub(super) fn write_value<T: Serialize>(dir: &Directory, name: &str, value: &T) -> Result<(), StorageError> {
    let staged = Staged::create(dir)?;
    staged.fill(|out| {
        let mut records = RecordWriter::new(out, FileKind::State, FIRST_FORMAT)?;
        records.push(value)?;
        records.finish().map(drop)
    })?;
    staged.publish(name).map(drop)
}
