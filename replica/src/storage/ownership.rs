//! Makes sure that two directories are latchd's, and belong together.

use uuid::Uuid;

use super::data_dir::{read_value, write_value};
use super::disk::Directory;
use super::error::StorageError;
use super::log::Recovered;
use super::snapshots;

// The names differ so that one directory can play both parts.
pub(super) const DATA_ID: &str = "data.id";
pub(super) const LOG_ID: &str = "log.id";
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
