//! Keeps a second process out of a member's directories.

use std::io::{self, Read};

use super::disk::{Access, Directory, NamedFile};
use super::error::StorageError;
use super::staged::Staged;

// The names differ so that one directory can play both parts.
const DATA_LOCK: &str = "data.lock";
const LOG_LOCK: &str = "log.lock";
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
