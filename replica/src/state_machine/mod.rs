//! What a member has applied, and who hears of it: its own callers, and its watchers.
//!
//! Nothing here talks to a peer or waits for one.

mod apply;
mod audience;
mod committed;
mod digests;
mod first_snapshot;
mod identity;
mod inbox;
mod journal;
mod local;
mod machine;
mod notification;
mod proposals;
mod subscriptions;
mod topic_map;
mod view;
mod watches;
mod window;

pub(crate) use self::apply::{Applier, wake_herds};
pub(crate) use self::committed::Committed;
pub(crate) use self::digests::Digests;
pub(crate) use self::first_snapshot::{RESTORED_INDEX, write_first_snapshot};
pub(crate) use self::identity::{IDENTITY_FILE, Identity};
pub use self::inbox::{Delivery, Inbox, Parked};
pub(crate) use self::local::Local;
pub(crate) use self::machine::{
    CLUSTER_VERSION, Cluster, Decision, Image, Logged, Machine, format_of, read_state,
};
pub(crate) use self::proposals::{Callback, Cost};
pub use self::view::{StateView, Watcher};
pub(crate) use self::window::WINDOW;
