//! Why storage refuses, and what an operator can do about it.

use std::io;
use std::path::{Path, PathBuf};

use super::format::NEWEST_FORMAT;

const HEAL: &str = "Use an intact copy: replace this member from its peers, or restore a backup";

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot {action} {file}: {cause}")]
    Io { action: &'static str, file: PathBuf, cause: io::Error },
    #[error("cannot {action} {file}: the disk is full. Free some space")]
    Full { action: &'static str, file: PathBuf },
    #[error("{file} is damaged at offset {offset}: {problem}. {HEAL}")]
    Damaged { file: PathBuf, offset: u64, problem: String },
    #[error("{dir} is incomplete: {what} is missing. Put it back. If it is lost, {}", HEAL.to_lowercase())]
    Missing { dir: PathBuf, what: String },
    #[error("{file} is not a latchd {expected}. Check the path")]
    WrongKind { file: PathBuf, expected: &'static str },
    #[error(
        "{file} has format version {version}, and this latchd reads up to {NEWEST_FORMAT}. Upgrade latchd"
    )]
    Version { file: PathBuf, version: u8 },
    #[error("{dir} is in use by {holder}. Stop it, or use another directory")]
    Locked { dir: PathBuf, holder: String },
    #[error(
        "{dir} holds ZooKeeper's own data (version-2), which latchd neither reads nor overwrites. \
         Give latchd an empty directory"
    )]
    ZooKeeperData { dir: PathBuf },
    #[error(
        "the data directory {data_dir} and the log directory {log_dir} do not belong together: {problem}. \
         Check dataDir and dataLogDir, and that their disks are mounted"
    )]
    Mismatched { data_dir: PathBuf, log_dir: PathBuf, problem: &'static str },
}

impl StorageError {
    /// For `map_err`: says what was being done, and to which file.
    pub(super) fn io(action: &'static str, file: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Self::Full { action, file: file.to_owned() }
            }
            _ => Self::Io { action, file: file.to_owned(), cause },
        }
    }

    pub(super) fn damaged(file: &Path, offset: u64, problem: impl Into<String>) -> Self {
        Self::Damaged { file: file.to_owned(), offset, problem: problem.into() }
    }

    pub(super) fn kind(&self) -> io::ErrorKind {
        match self {
            Self::Io { cause, .. } => cause.kind(),
            Self::Full { .. } => io::ErrorKind::StorageFull,
            Self::Locked { .. } => io::ErrorKind::ResourceBusy,
            _ => io::ErrorKind::InvalidData,
        }
    }
}

impl From<StorageError> for io::Error {
    fn from(error: StorageError) -> Self {
        io::Error::new(error.kind(), error)
    }
}
