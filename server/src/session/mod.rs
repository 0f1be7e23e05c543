//! The rules about sessions, once for every protocol: opening, resuming, heartbeats, closing and leases.
//!
//! Nothing here knows a wire format. Expiry is not here either: the leader decides that, in the replica.

mod attach;
mod binding;
mod confirmation;
mod heartbeats;
pub(crate) mod lease;

pub(crate) use self::attach::{Attached, Key, authenticate, catch_up, negotiate_timeout, open, resume};
pub(crate) use self::binding::Binding;
pub(crate) use self::confirmation::{Confirmation, validity};
pub(crate) use self::heartbeats::Heartbeats;
