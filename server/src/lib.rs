//! The latchd server: gRPC, ZooKeeper's protocol and HTTP on one port.
//!
//! A protocol (`grpc`, `zookeeper`, `http`, `dns`) decodes, calls and encodes. It never holds a rule about paths,
//! ACLs or sessions. What protocols share lies below them: `session`, `access`, `audit`, `budget`, `share`,
//! `schema` and `subscribers`.
//! Above them, `listener` hands each connection to its protocol, and `server` starts and stops it all.

mod access;
mod admin_token;
mod audit;
mod budget;
mod context;
mod dns;
#[doc(hidden)]
pub mod fuzzing;
mod grpc;
mod http;
mod listener;
mod request_metrics;
mod schema;
mod server;
mod session;
mod settings;
mod share;
mod socket;
mod subscribers;
mod test_node;
mod tls;
mod trace;
mod zookeeper;

pub use self::http::services;
pub use access::{Access, AccessError};
pub use admin_token::AdminToken;
pub use context::Context;
pub use request_metrics::{MethodMetrics, RequestMetrics};
pub use server::{Server, StartError};
pub use settings::{Endpoint, LogFormat, ServeArgs, Settings, SettingsError};
pub use socket::Remote;
pub use test_node::TestNode;
pub use tls::TlsError;
pub use zookeeper::{ZooKeeperService, jute};
