//! Files that appear whole or not at all.

use std::io::{self, Write};
use std::sync::Arc;

use uuid::Uuid;

use super::disk::{Access, Directory, DiskFile, NamedFile};
use super::error::StorageError;

const PREFIX: &str = "latchd-";
const SUFFIX: &str = ".tmp";

/// A journalling file system can make the log's sync wait for all other unsynced data, so keep that small.
const SYNC_STEP: u64 = 1 << 20;

/// A file under a temporary name, which is removed on drop.
pub(super) struct Staged {
    dir: Directory,
    name: String,
    pub file: NamedFile,
}

impl Staged {
    pub fn create(dir: &Directory) -> Result<Self, StorageError> {
        let name = format!("{PREFIX}{}{SUFFIX}", Uuid::new_v4().simple());
        Ok(Self { dir: dir.clone(), file: dir.open(&name, Access::Write)?, name })
    }

    /// Removes what a crash left staged.
    pub fn sweep(dir: &Directory) -> Result<(), StorageError> {
        let staged = |name: &&String| {
            let id = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(SUFFIX));
            id.is_some_and(|id| Uuid::try_parse(id).is_ok())
        };
        dir.list()?.iter().filter(staged).try_for_each(|name| dir.remove(name))
    }

    pub fn writer(&self) -> SteppedWriter {
        SteppedWriter { file: self.file.file.clone(), written: 0, synced: 0 }
    }

    /// Writes the file from its start, and syncs it.
    pub fn fill(&self, write: impl FnOnce(SteppedWriter) -> io::Result<()>) -> Result<(), StorageError> {
        write(self.writer()).map_err(StorageError::io("write", &self.file.path))?;
        self.file.sync()
    }

    /// Durably gives the filled file its real name.
    pub fn publish(&self, name: &str) -> Result<NamedFile, StorageError> {
        let file = self.dir.rename(&self.file, name)?;
        self.dir.sync()?;
        Ok(file)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // A published file no longer has this name, and the next start sweeps what cannot be removed now.
        self.dir.remove(&self.name).ok();
    }
}

pub(super) struct SteppedWriter {
    file: Arc<dyn DiskFile>,
    written: u64,
    synced: u64,
}

impl Write for SteppedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.written - self.synced >= SYNC_STEP {
            self.file.sync()?;
            self.synced = self.written;
        }
        let step = &bytes[..bytes.len().min(SYNC_STEP as usize)];
        self.file.write_all_at(step, self.written)?;
        self.written += step.len() as u64;
        Ok(step.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
