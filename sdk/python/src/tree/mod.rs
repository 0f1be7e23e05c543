//! Znodes.

pub mod cache;
pub mod nodes;
pub mod transaction;
pub mod watch;
