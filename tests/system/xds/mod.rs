//! xDS, as its messages go. `tests/xds` has the real clients.

mod access;
mod bootstrap;
mod endpoints;
mod faults;
mod follower;
mod limits;
mod protocol;
