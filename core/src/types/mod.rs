//! The plain values that every other layer speaks in. Nothing here knows of the tree.

mod acl;
mod cluster_version;
mod data;
mod error;
mod ids;
pub mod limits;
mod path;
mod permissions;

pub use self::acl::{Acl, AclEntry, Caller, Identity};
pub use self::cluster_version::ClusterVersion;
pub use self::data::Data;
pub use self::error::{Class, Error, LockKind};
pub use self::ids::{Attachment, FencingToken, HoldId, Password, RequestId, SessionId, Version, Zxid};
pub(crate) use self::path::names;
pub use self::path::{InvalidPath, Name, Path};
pub use self::permissions::Permissions;
