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
mod balancer;
mod barrier;
mod builder;
mod cache;
mod claim;
mod client;
mod cluster;
mod config;
mod counter;
mod discovery;
mod engine;
mod error;
mod group;
mod latch;
mod lock;
mod op;
mod oversight;
mod queue;
mod read_write;
mod registry;
mod roster;
mod selector;
mod tls;
mod transaction;
mod tree;
mod watch;

pub use acl::Acl;
pub use balancer::Pick;
pub use barrier::{Barrier, DoubleBarrier, Round, Waiting};
pub use builder::Builder;
pub use cache::TreeCache;
pub use claim::Claim;
pub use client::Client;
pub use cluster::{Backup, Cluster, Import};
pub use config::{Config, ConfigUpdate};
pub use counter::Counter;
pub use discovery::ServiceCache;
pub use engine::{Guard, HoldState, Inbound, Outbound, Pending, Subscription, Ticket, Transport};
pub use error::{Error, ErrorKind, Outcome, Result};
pub use group::{Group, KeptNode, Membership};
pub use latch::{Latch, Leadership};
/// The messages of the gRPC contract, for [`Client::call`].
pub use latchd_proto::v1 as proto;
pub use latchd_proto::v1::event::Kind as EventKind;
pub use latchd_proto::v1::{
    AclEntry, Audience, Claimant, Event, Fence, GroupMember, Instance, Item, LockState, Member, Permission,
    Revision, Role, Stat, Subscriber,
};
pub use lock::{Kind as LockKind, Lock, LockGuard, Multi, Permits, Plain, Reentrant};
pub use op::{Fenced, Op, Read};
pub use queue::{Delivery, Queue};
pub use read_write::{Reading, WriteClaim, Writing};
pub use registry::{Registration, Service};
pub use roster::Roster;
pub use tls::Tls;
pub use transaction::Transaction;
pub use tree::{Created, Listing, Node};
pub use watch::{Changes, Watch, WatchOnce};

/// A name that nothing else has.
fn random_name() -> String {
    format!("{:032x}", rand::random::<u128>())
}
