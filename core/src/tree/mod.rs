//! ZooKeeper's data model: nodes, sessions and quotas, with the holds and wait queues that all recipes share.
//!
//! Nothing here checks a permission before a change, and nothing here depends on a recipe's module. A recipe keeps
//! its state in a node as an `Extension`.

mod changes;
mod children;
mod claim_index;
mod claim_name;
mod data_tree;
mod event;
mod extension;
mod hold;
mod hold_table;
mod lifetime;
mod memory;
mod node;
mod outcome;
mod quota;
mod restore;
mod session;
mod stat;
mod topic;
mod totals;
mod verdicts;
mod view;
mod wait_queue;
mod walk;

pub use self::changes::{Changes, Notice};
pub(crate) use self::children::{Child, Children};
pub use self::claim_name::ClaimKind;
pub(crate) use self::claim_name::{Family, split_sequence};
pub(crate) use self::data_tree::Tree;
pub use self::event::{Event, EventKind};
pub(crate) use self::extension::{Extension, Extensions};
pub use self::hold::{Attempt, Hold, LinkId, SharedHold, TakenItems, Wait};
pub(crate) use self::hold::{HoldPart, PartKind};
pub use self::lifetime::Lifetime;
pub(crate) use self::lifetime::PackedLifetime;
pub(crate) use self::node::{Extra, Rare};
pub use self::node::{Node, NodeKind};
pub use self::outcome::{Committed, Effect, Failed, Outcome};
pub(crate) use self::quota::{Usage, check_quota, nearest_owned, quota_over, subject_of};
pub(crate) use self::restore::Restore;
pub use self::session::Session;
pub(crate) use self::session::{Results, Sessions};
pub use self::stat::Stat;
pub use self::topic::Topic;
pub use self::verdicts::Verdicts;
pub use self::view::TreeView;
pub use self::wait_queue::WaitQueue;
pub use self::walk::Walk;
