//! Members in one process, with real sockets and directories.

mod disks;
mod group;
mod replication;
