//! The latchd server: gRPC, ZooKeeper's protocol and HTTP on one port.
//!
//! A front door decodes, calls and encodes. It never holds a rule about paths, ACLs or sessions.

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
mod server;
mod settings;
mod test_node;
mod tls;
mod trace;
mod turn;
mod zookeeper;

pub use access::{Access, AccessError};
pub use admin_token::AdminToken;
pub use context::Context;
pub use grpc::grpc_services;
pub use listener::Peer;
pub use request_metrics::{MethodMetrics, RequestMetrics};
pub use server::{Server, StartError};
pub use settings::{Endpoint, LogFormat, ServeArgs, Settings, SettingsError};
pub use test_node::TestNode;
pub use tls::TlsError;
pub use zookeeper::{ZooKeeperDoor, jute};
