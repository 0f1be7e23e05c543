//! The Rust client of latchd: locks, leaders, config, discovery and balancing.
//!
//! Sessions, heartbeats, reconnection and exactly-once retries are this crate's job. It must never
//! report a hold as held once the server could have given it to another, and never send a write
//! again where it could apply twice.
//!
//! ```no_run
//! # async fn bill(_token: u64) -> latchd_client::Result<()> { Ok(()) }
//! # async fn run() -> latchd_client::Result<()> {
//! let client = latchd_client::Client::connect("10.0.0.1:2181,10.0.0.2:2181").await?;
//! let guard = client.lock("/jobs/billing").acquire().await?;
//! tokio::select! {
//!     done = bill(guard.token()) => done?,
//!     why = guard.lost() => return Err(why),
//! }
//! guard.release().await?; // dropping it releases too
//! # Ok(())
//! # }
//! ```
//!
//! Start at [`Client`]. Every future here is safe to cancel: a dropped acquire leaves no claim,
//! and a dropped write is applied once or not at all.
//!
//! With `latchd-server` as a dev-dependency, a test can have a node of its own:
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> latchd_client::Result<()> {
//! let node = latchd_server::TestNode::start().await;
//! let client = latchd_client::Client::connect(node.address()).await?;
//! let _guard = client.lock("/l").acquire().await?;
//! assert!(client.lock("/l").try_acquire().await?.is_none());
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod acl;
mod balancer;
mod builder;
mod claim;
mod client;
mod cluster;
mod config;
mod engine;
mod error;
mod latch;
mod lock;
mod op;
mod registry;
mod tls;
mod transaction;
mod tree;
mod watch;

pub use acl::Acl;
pub use balancer::Pick;
pub use builder::Builder;
pub use claim::Claim;
pub use client::Client;
pub use cluster::{Backup, Cluster, Import};
pub use config::{Config, ConfigUpdate};
pub use engine::{Guard, HoldState, Inbound, Outbound, Pending, Subscription, Ticket, Transport};
pub use error::{Error, ErrorKind, Outcome, Result};
pub use latch::{Latch, Leadership};
/// The messages of the gRPC contract, for [`Client::call`].
pub use latchd_proto::v1 as proto;
pub use latchd_proto::v1::event::Kind as EventKind;
pub use latchd_proto::v1::{
    AclEntry, Claimant, Event, Fence, Instance, Member, Permission, Revision, Role, Stat,
};
pub use lock::{Lock, LockGuard};
pub use op::{Fenced, Op, Read};
pub use registry::{Registration, Service, ServiceUpdate};
pub use tls::Tls;
pub use transaction::Transaction;
pub use tree::{Created, Listing, Node};
pub use watch::{Changes, Watch, WatchOnce};
