//! Makes sure that two directories are latchd's, belong together, and have no other user.

use std::io::{self, Read};

use uuid::Uuid;

use super::data_dir::{read_value, write_value};
use super::disk::{Directory, NamedFile};
use super::log::Recovered;
use super::staged::Staged;
use super::{Access, StorageError, snapshots};

// The names differ so that one directory can play both parts.
const DATA_LOCK: &str = "data.lock";
const LOG_LOCK: &str = "log.lock";
pub(super) const DATA_ID: &str = "data.id";
pub(super) const LOG_ID: &str = "log.id";
const PID_WIDTH: usize = 10;

/// The exclusive use of both directories, until dropped.
pub(super) struct Locks(Vec<NamedFile>);

impl Locks {
    /// Creates and locks the directories, and tidies up after a crash.
    pub fn claim(data: &Directory, log: &Directory) -> Result<Self, StorageError> {
        refuse_zookeeper_data(data, log)?;
        let mut locks = Self(Vec::new());
        for (dir, name) in [(data, DATA_LOCK), (log, LOG_LOCK)] {
            dir.create()?;
            let file = dir.open(name, Access::Write)?;
            locks.take(dir, file.clone())?;
            // The number only improves a message, so a full disk must not stop the start.
            file.write(format!("{:<PID_WIDTH$}\n", std::process::id()).as_bytes(), 0).ok();
        }
        for dir in [data, log] {
            Staged::sweep(dir)?;
            // A killed process may have left a rename unsynced, and this one will rely on it.
            dir.sync()?;
        }
        Ok(locks)
    }

    /// Locks the directories without changing them.
    pub fn borrow(data: &Directory, log: &Directory) -> Result<Self, StorageError> {
        refuse_zookeeper_data(data, log)?;
        let mut locks = Self(Vec::new());
        for (dir, name) in [(data, DATA_LOCK), (log, LOG_LOCK)] {
            if let Some(file) = dir.open_if_present(name)? {
                locks.take(dir, file)?;
            }
        }
        Ok(locks)
    }

    fn take(&mut self, dir: &Directory, lock: NamedFile) -> Result<(), StorageError> {
        match lock.file.try_lock() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let text = io::read_to_string(lock.reader(0).take(PID_WIDTH as u64)).unwrap_or_default();
                let holder = match text.trim().parse::<u32>() {
                    Ok(pid) => format!("another latchd (process {pid})"),
                    Err(_) => "another latchd".to_owned(),
                };
                return Err(StorageError::Locked { dir: dir.path.clone(), holder });
            }
            locked => locked.map_err(StorageError::io("lock", &lock.path))?,
        }
        self.0.push(lock);
        Ok(())
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the descriptor.
        for lock in &self.0 {
            lock.file.unlock().ok();
        }
    }
}

fn refuse_zookeeper_data(data: &Directory, log: &Directory) -> Result<(), StorageError> {
    for dir in [data, log] {
        let names = dir.child("version-2").list()?;
        if names.iter().any(|name| name.starts_with("snapshot.") || name.starts_with("log.")) {
            return Err(StorageError::ZooKeeperData { dir: dir.path.clone() });
        }
    }
    Ok(())
}

/// Both directories carry one random id. A first start writes the log's first segment, then the
/// log's id, then the data's, so a crash part-way differs from the loss of either directory.
pub(super) struct Pairing<'a> {
    data: &'a Directory,
    log: &'a Directory,
    data_id: Option<Uuid>,
    log_id: Option<Uuid>,
}

impl<'a> Pairing<'a> {
    pub fn check(data: &'a Directory, log: &'a Directory) -> Result<Self, StorageError> {
        let pairing =
            Self { data, log, data_id: read_value(data, DATA_ID)?, log_id: read_value(log, LOG_ID)? };
        match (pairing.data_id, pairing.log_id) {
            (Some(_), None) => Err(pairing.mismatch("the data has been used, but its log is not there")),
            (Some(ours), Some(theirs)) if ours != theirs => {
                Err(pairing.mismatch("the log is another member's"))
            }
            _ => Ok(pairing),
        }
    }

    pub fn is_recorded(&self) -> bool {
        self.data_id.is_some()
    }

    pub fn check_contents(&self, log: &Recovered) -> Result<(), StorageError> {
        if self.is_recorded() {
            if log.segments.is_empty() {
                let what = "every segment of the log".to_owned();
                return Err(StorageError::Missing { dir: self.log.path.clone(), what });
            }
        } else if log.used_bytes() > 0 {
            return Err(self.mismatch("the log has been used, but its data is not there"));
        } else if !snapshots::names(self.data)?.is_empty() {
            return Err(self.mismatch("there are snapshots, but no log that goes with them"));
        }
        Ok(())
    }

    pub fn record(&self) -> Result<(), StorageError> {
        if !self.is_recorded() {
            // A new id even if the unused log has one, which may pair it with some other data.
            let id = Uuid::new_v4();
            write_value(self.log, LOG_ID, &id)?;
            write_value(self.data, DATA_ID, &id)?;
        }
        Ok(())
    }

    fn mismatch(&self, problem: &'static str) -> StorageError {
        StorageError::Mismatched { data_dir: self.data.path.clone(), log_dir: self.log.path.clone(), problem }
    }
}
