//! The tree made durable and replicated: Raft, the log, snapshots, peers, session expiry and watches.
//!
//! This crate knows no recipe and no client protocol.

pub mod config;
pub mod raft_types;
pub mod storage;
