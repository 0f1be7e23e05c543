//! The plain values that every other layer speaks in. Nothing here knows of the tree.

mod acl;
mod cluster_version;
mod data;
mod error;
pub mod heap;
mod ids;
pub mod limits;
mod path;
mod permissions;
mod small_map;

pub use self::acl::{Acl, AclEntry, Caller, Identity};
pub use self::cluster_version::ClusterVersion;
pub use self::data::Data;
pub use self::error::{Class, Error, LockKind};
pub use self::ids::{Attachment, FencingToken, HoldId, Password, RequestId, SessionId, Version, Zxid};
pub(crate) use self::path::names;
pub use self::path::{InvalidPath, Name, Path};
pub use self::permissions::Permissions;
pub(crate) use self::small_map::{SmallMap, SmallSet};
