//! How members talk to each other: length-prefixed postcard frames over TCP or TLS.
//!
//! This layer dials, proves who it is, and carries messages. `eligibility` says whose votes and entries it may
//! take. All else about the log is decided above it.

mod connection;
mod directory;
mod eligibility;
mod handshake;
mod messages;
mod network;

pub(crate) use self::connection::{Connection, Reader};
pub(crate) use self::directory::{Peers, is_dialable};
pub(crate) use self::eligibility::Eligibility;
pub use self::messages::{AdminError, Change, Report, Role};
pub(crate) use self::messages::{Request, Response, Round};
pub(crate) use self::network::Network;
