//! The checked operations that steps are made of: ZooKeeper's rules for nodes, ACLs and quotas.
//!
//! An operation that can fail after its first change calls `expect_many_changes`, so that it can be rolled back.
//! Nothing here depends on a recipe's module.

mod context;
mod folder;
pub(crate) mod guard;
mod holds;
mod nodes;
mod parents;
mod quota;
mod validation;

pub use self::context::Validation;
pub(crate) use self::context::{Requester, Transaction};
pub use self::folder::{LEASES, PERMIT_WAITERS, TAKEN, WAITING};
pub(crate) use self::nodes::check_version;
pub use self::nodes::{Create, Target};
pub(crate) use self::parents::Secrecy;
pub(crate) use self::quota::acls_to_check;
