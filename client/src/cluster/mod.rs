//! The admin calls. Each has a connection of its own, and needs no session.

mod admin;
mod import;

pub use self::admin::{Backup, Cluster};
pub use self::import::Import;
