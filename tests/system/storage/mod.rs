//! What a member keeps on disk.

mod disks;
mod durability;
mod fixtures;
