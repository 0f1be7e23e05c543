//! A node's metadata, as callers see it.

use crate::types::{Version, Zxid};

/// A node's metadata, as in ZooKeeper. Times are milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    pub czxid: Zxid,
    pub mzxid: Zxid,
    pub pzxid: Zxid,
    pub ctime: i64,
    pub mtime: i64,
    pub version: Version,
    pub cversion: Version,
    pub aversion: Version,
    /// 0 unless the node is ephemeral.
    pub ephemeral_owner: u64,
    pub data_length: u32,
    pub num_children: u32,
}
