//! Opening a member's directories.

use std::sync::Arc;

use super::data_dir::DataDir;
use super::disk::{Access, Directory, Disk};
use super::error::StorageError;
use super::locks::Locks;
use super::log::{LogStore, Recovered};
use super::ownership::Pairing;
use super::snapshots::Snapshots;
use crate::config::Config;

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
