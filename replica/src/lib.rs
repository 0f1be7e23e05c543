//! The tree made durable and replicated: Raft, the log, snapshots, peers, session expiry and watches.
//!
//! This crate knows no recipe and no client protocol. A front door gets a [`Link`] from the
//! [`Replica`], and sends all of one connection's requests through it.

mod admission;
mod apply;
mod backup;
mod compaction;
pub mod config;
mod digest;
mod election;
mod forward;
pub mod host;
mod journal;
mod leader;
mod link;
mod local;
mod machine;
mod member;
mod peer;
mod proposals;
pub mod raft_types;
mod replica;
mod rounds;
mod seed;
mod status;
pub mod storage;
mod view;
mod watches;

pub use backup::{Backup, Summary};
pub use leader::{AdminError, Change};
pub use link::Link;
pub use replica::Replica;
pub use status::{MemberInfo, Report, Role, Status};
pub use view::View;
pub use watches::{Topic, Watcher};
