//! Snapshot files. Every call here blocks.

use std::fmt;
use std::io::{self, Read, Write};
use std::sync::Arc;

use openraft::LogIdOptionExt;
use parking_lot::Mutex;

use super::disk::{Access, Directory, NamedFile};
use super::error::StorageError;
use super::locks::Locks;
use super::records::{FileKind, RecordReader, RecordWriter};
use super::staged::{Staged, SteppedWriter};
use crate::raft_types::SnapshotMeta;

type Records = RecordReader<Box<dyn Read + Send>>;

/// Named for the first log index that it does not cover, so that names sort by age.
fn name_of(meta: &SnapshotMeta) -> String {
    format!("snapshot-{:020}.snap", meta.last_log_id.next_index())
}

/// The snapshots in a directory, oldest first.
pub(super) fn names(dir: &Directory) -> Result<Vec<String>, StorageError> {
    let mut names = dir.list()?;
    names.retain(|name| {
        let index = name.strip_prefix("snapshot-").and_then(|rest| rest.strip_suffix(".snap"));
        index.is_some_and(|index| index.len() == 20 && index.parse::<u64>().is_ok())
    });
    Ok(names)
}

#[derive(Clone)]
pub struct Snapshots {
    dir: Directory,
    kept: usize,
    /// Held while the set of snapshots changes or is searched.
    listing: Arc<Mutex<()>>,
    _locks: Arc<Locks>,
}

impl Snapshots {
    pub(super) fn new(dir: Directory, kept: usize, locks: Arc<Locks>) -> Self {
        Self { dir, kept: kept.max(1), listing: Arc::default(), _locks: locks }
    }

    /// Durably writes a snapshot whose records, after the meta, come from `fill`.
    pub fn write(
        &self,
        meta: &SnapshotMeta,
        format: u8,
        fill: impl FnOnce(&mut RecordWriter<Box<dyn Write + Send>>) -> io::Result<()>,
    ) -> Result<SnapshotFile, StorageError> {
        let staged = Staged::create(&self.dir)?;
        staged.fill(|out| {
            let mut records =
                RecordWriter::<Box<dyn Write + Send>>::new(Box::new(out), FileKind::Snapshot, format)?;
            records.push(meta)?;
            fill(&mut records)?;
            records.finish().map(drop)
        })?;
        Ok(SnapshotFile { file: self.publish(&staged, meta)?, meta: meta.clone(), staged: Mutex::new(None) })
    }

    pub fn latest(&self) -> Result<Option<SnapshotFile>, StorageError> {
        let _listing = self.listing.lock();
        names(&self.dir)?.last().map(|name| SnapshotFile::open(&self.dir, name)).transpose()
    }

    /// Starts to store a peer's file. It is deleted on drop, unless it is adopted.
    pub fn receive(&self) -> Result<Arriving, StorageError> {
        let staged = Staged::create(&self.dir)?;
        Ok(Arriving { out: staged.writer(), staged })
    }

    /// Durably makes a received snapshot one of this member's own, if it is not one already.
    pub fn adopt(&self, received: &SnapshotFile) -> Result<(), StorageError> {
        let mut staged = received.staged.lock();
        if let Some(staged) = &*staged {
            self.publish(staged, &received.meta)?;
        }
        *staged = None;
        Ok(())
    }

    fn publish(&self, staged: &Staged, meta: &SnapshotMeta) -> Result<NamedFile, StorageError> {
        let _listing = self.listing.lock();
        let file = staged.publish(&name_of(meta))?;
        for old in names(&self.dir)?.iter().rev().skip(self.kept) {
            if let Err(error) = self.dir.remove(old) {
                tracing::warn!(%error, "an old snapshot stays on disk");
            }
        }
        Ok(file)
    }
}

/// The part of a peer's snapshot that has come so far.
pub struct Arriving {
    staged: Staged,
    out: SteppedWriter,
}

impl Arriving {
    pub fn append(mut self, bytes: &[u8]) -> Result<Self, StorageError> {
        self.out.write_all(bytes).map_err(StorageError::io("write", &self.staged.file.path))?;
        Ok(self)
    }

    /// Syncs the file, and checks all of it.
    pub fn finish(self) -> Result<SnapshotFile, StorageError> {
        let Self { staged, .. } = self;
        staged.file.sync()?;
        let (meta, records) = split(&staged.file)?;
        records.check_rest()?;
        Ok(SnapshotFile { file: staged.file.clone(), meta, staged: Mutex::new(Some(staged)) })
    }
}

/// An open snapshot. It stays readable after it is pruned.
pub struct SnapshotFile {
    file: NamedFile,
    meta: SnapshotMeta,
    staged: Mutex<Option<Staged>>,
}

impl SnapshotFile {
    pub(super) fn open(dir: &Directory, name: &str) -> Result<Self, StorageError> {
        let file = dir.open(name, Access::Read)?;
        let (meta, _) = split(&file)?;
        Ok(Self { file, meta, staged: Mutex::new(None) })
    }

    pub fn meta(&self) -> &SnapshotMeta {
        &self.meta
    }

    /// The raw file, for a peer to `receive`.
    pub fn bytes(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(self.file.reader(0)))
    }

    /// The records after the meta.
    pub fn records(&self) -> Result<RecordReader<Box<dyn Read + Send>>, StorageError> {
        Ok(split(&self.file)?.1)
    }
}

impl fmt::Debug for SnapshotFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SnapshotFile").field(&self.file.path).finish()
    }
}

fn split(file: &NamedFile) -> Result<(SnapshotMeta, Records), StorageError> {
    let mut records =
        Records::new(Box::new(file.reader(0)), FileKind::Snapshot, &file.path.to_string_lossy())?;
    Ok((records.require()?, records))
}
