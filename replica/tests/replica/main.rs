//! Members in one process, with real sockets and directories.

mod disks;
mod faulty_disk;
mod group;
mod replication;
