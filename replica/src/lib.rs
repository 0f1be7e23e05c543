//! The tree made durable and replicated: Raft, the log, snapshots, peers, session expiry and watches.
//!
//! This crate knows no recipe and no client protocol. A server gets a [`Link`] from the [`Replica`], and sends
//! all of one connection's requests through it.
//!
//! Each module uses only those before it: `fair_queue`, `host`, `config`, `raft_types`, `storage`, `state_machine`,
//! `peer`, `member`, `consensus` and `api`.

mod api;
pub mod config;
mod consensus;
mod fair_queue;
pub mod host;
mod member;
mod peer;
pub mod raft_types;
mod state_machine;
pub mod storage;

pub use api::{Backup, Link, Replica, Subscriber, Summary};
pub use fair_queue::{ClientId, FairQueue};
pub use member::{MemberInfo, Question, Status};
pub use peer::{AdminError, Change, Report, Role};
pub use state_machine::{Delivery, Inbox, Parked, StateView, Watcher};
