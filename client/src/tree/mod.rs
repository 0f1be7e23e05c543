//! ZooKeeper's model: znodes, transactions and watches.

pub mod cache;
pub mod nodes;
pub mod transaction;
pub mod watch;
