//! An operator's commands: run a member, change the cluster, and copy its data out and in.

pub mod backup;
pub mod cluster;
pub mod export;
pub mod import;
pub mod restore;
pub mod serve;
pub mod verify;
