//! The Rust client of latchd: locks, leaders, config, discovery and balancing.
//!
//! Sessions, heartbeats, reconnection and exactly-once retries are this crate's job. It must never
//! report a hold as held once the server could have given it to another, and never send a write
//! again where it could apply twice.
//!
//! ```
//! # async fn bill(_token: u64) -> latchd_client::Result<()> { Ok(()) }
//! # #[tokio::main]
//! # async fn main() -> latchd_client::Result<()> {
//! # let node = latchd_server::TestNode::start().await;
//! # let servers = node.address();
//! let client = latchd_client::Client::connect(servers).await?; // "host:port,host:port"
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
mod builder;
mod client;
mod cluster;
mod engine;
mod error;
mod op;
mod options;
mod recipes;
mod tree;

pub use acl::Acl;
pub use builder::Builder;
pub use client::Client;
pub use cluster::{Backup, Cluster, Import};
pub use engine::{Guard, HoldState, Inbound, Outbound, Pending, Subscription, Ticket, Tls, Transport};
pub use error::{Error, ErrorKind, Outcome, Result};
/// The messages of the gRPC contract, for [`Client::call`].
pub use latchd_proto::v1 as proto;
pub use latchd_proto::v1::event::Kind as EventKind;
pub use latchd_proto::v1::{
    AclEntry, Audience, Claimant, Event, Fence, GroupMember, Instance, Item, LockState, Member, Permission,
    Revision, Role, Stat, Subscriber,
};
pub use latchd_proto::v1::{Rollout, Schema};
pub use op::{Fenced, Op, Read};
pub use options::ConnectOptions;
pub use recipes::balancer::Pick;
pub use recipes::barrier::{Barrier, DoubleBarrier, Round, Waiting};
pub use recipes::claim::Claim;
pub use recipes::config::Config;
pub use recipes::config_update::{Answerer, ConfigUpdate};
pub use recipes::counter::Counter;
pub use recipes::delegated_check::CheckRuns;
pub use recipes::discovery::ServiceCache;
pub use recipes::group::{Group, KeptNode, Membership};
pub use recipes::health::Check;
pub use recipes::latch::{Latch, Leadership};
pub use recipes::lock::{Kind as LockKind, Lock, LockGuard, Multi, Permits, Plain, Reentrant};
pub use recipes::queue::{Delivery, Queue};
pub use recipes::read_write::{Reading, WriteClaim, Writing};
pub use recipes::registry::{Registration, Service};
pub use recipes::roster::Roster;
pub use tree::cache::TreeCache;
pub use tree::nodes::{Created, Listing, Node};
pub use tree::transaction::Transaction;
pub use tree::watch::{Changes, Watch, WatchOnce};
