//! The latchd server: gRPC, ZooKeeper's protocol and HTTP on one port.
//!
//! A front door decodes, calls and encodes. It never holds a rule about paths, ACLs or sessions.

mod settings;
mod tls;

pub use settings::{Endpoint, LogFormat, ServeArgs, Settings, SettingsError};
pub use tls::TlsError;
