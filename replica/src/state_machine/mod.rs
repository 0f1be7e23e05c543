//! What a member has applied, and who hears of it: its own callers, and its watchers.
//!
//! Nothing here talks to a peer or waits for one.

mod apply;
mod digests;
mod first_snapshot;
mod identity;
mod journal;
mod local;
mod machine;
mod proposals;
mod view;
mod watches;

pub(crate) use self::apply::Applier;
pub(crate) use self::digests::Digests;
pub(crate) use self::first_snapshot::{RESTORED_INDEX, write_first_snapshot};
pub(crate) use self::identity::{IDENTITY_FILE, Identity};
pub(crate) use self::local::Local;
pub(crate) use self::machine::{
    CLUSTER_VERSION, Cluster, Decision, Image, Logged, Machine, format_of, read_state,
};
pub(crate) use self::proposals::Callback;
pub use self::view::{StateView, Watcher};
