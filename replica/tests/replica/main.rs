//! Members in one process, with real sockets and directories.

mod group;
mod replication;
