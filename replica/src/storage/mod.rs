//! All that a member keeps on disk: the Raft log, snapshots and a few small values.
//!
//! It never acknowledges what is not synced, and never serves what fails its checksum.
//! `docs/storage.md` has the formats and the rules of recovery.

mod data_dir;
mod disk;
mod error;
mod log;
mod ownership;
mod records;
mod snapshots;
mod staged;
#[cfg(test)]
mod tests;
mod verify;

use std::sync::Arc;

pub use data_dir::DataDir;
pub use disk::{Access, Disk, DiskFile, OsDisk};
pub use error::StorageError;
pub use log::{LogSizes, LogStore};
pub use records::{FileKind, RecordReader, RecordWriter};
pub use snapshots::{Arriving, SnapshotFile, Snapshots};
pub use verify::{CheckedFile, Report, verify};

use crate::config::Config;
use disk::Directory;
use log::Recovered;
use ownership::{Locks, Pairing};

/// The log's batches and the small values still have it. What the entries may say follows the cluster's version.
const FIRST_FORMAT: u8 = 1;
/// Files of a later format are refused.
const NEWEST_FORMAT: u8 = latchd_core::ClusterVersion::NEWEST.0 as u8;

/// A member's two directories, locked until the last clone of these parts is dropped.
pub struct Storage {
    pub log: LogStore,
    pub snapshots: Snapshots,
    pub dir: DataDir,
}

impl Storage {
    /// Creates or recovers the directories that `config` names.
    pub fn open(disk: Arc<dyn Disk>, config: &Config) -> Result<Storage, StorageError> {
        let data = Directory::new(disk.clone(), &config.data_dir);
        let log = Directory::new(disk, &config.log_dir);
        let locks = Arc::new(Locks::claim(&data, &log)?);
        let pairing = Pairing::check(&data, &log)?;
        let mut recovered = Recovered::scan(&log, Access::Write)?;
        pairing.check_contents(&recovered)?;
        recovered.repair(&log, config.log_sizes)?;
        pairing.record()?;
        Ok(Storage {
            snapshots: Snapshots::new(data.clone(), config.snapshots_kept, locks.clone()),
            dir: DataDir::new(data, locks.clone()),
            log: LogStore::start(log, recovered, config, locks)?,
        })
    }
}
