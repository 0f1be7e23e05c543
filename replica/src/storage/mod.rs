//! All that a member keeps on disk: the Raft log, snapshots and a few small values.
//!
//! It never acknowledges what is not synced, and never serves what fails its checksum.
//! `docs/storage.md` has the formats and the rules of recovery.

mod data_dir;
mod disk;
mod error;
mod format;
mod locks;
mod log;
mod open;
mod ownership;
mod records;
mod snapshots;
mod staged;
mod verify;

pub use self::data_dir::DataDir;
pub use self::disk::{Access, Disk, DiskFile, OsDisk};
pub use self::error::StorageError;
pub use self::log::LogStore;
pub use self::open::Storage;
pub use self::records::{FileKind, RecordReader, RecordWriter};
pub use self::snapshots::{Arriving, SnapshotFile, Snapshots};
pub use self::verify::{CheckedFile, Verified, verify};

#[cfg(test)]
mod tests;
