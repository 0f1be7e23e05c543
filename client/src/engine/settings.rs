//! The settings of a client, as its builder has left them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Channel, Endpoint};

use super::clock::Clock;
use super::tls::Tls;
use super::transport::Transport;
use crate::Acl;

pub(crate) const DEFAULT_SESSION_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) type Connector = fn(Endpoint) -> BoxFuture<'static, Result<Channel, tonic::transport::Error>>;

#[derive(Clone)]
pub(crate) struct Settings {
    pub seeds: Vec<String>,
    /// None for a client without a session.
    pub session_timeout: Option<Duration>,
    pub connect_timeout: Duration,
    pub allows_offline: bool,
    pub credentials: Vec<AsciiMetadataValue>,
    pub tls: Option<Tls>,
    pub acl: Acl,
    pub shuffles_seeds: bool,
    pub learns_members: bool,
    pub transport: Option<Arc<dyn Transport>>,
    pub connector: Connector,
    pub clock: Clock,
}

impl Settings {
    /// What the client's own timing follows, with a session or without.
    pub fn timeout(&self) -> Duration {
        self.session_timeout.unwrap_or(DEFAULT_SESSION_TIMEOUT)
    }
}
