//! What the log, snapshots and backups hold. These types are the format, so those in memory are free to change.
//!
//! They are encoded by position. Never change or reorder a field or a variant that a release has written. A
//! new cluster version adds variants at the end of an enum, under a comment that names it.

mod commands;
mod config;
mod convert;
mod records;
mod registry;
mod snapshot;
mod values;

pub use self::commands::StoredCommand;
pub use self::records::StoredRecord;
pub use self::snapshot::{Loader, MisplacedRecord};
