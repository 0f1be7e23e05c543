//! The handle that everything starts from.

use std::convert::identity;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use latchd_proto::Method;

use crate::engine::{Engine, Repeat};
use crate::{AclEntry, Pending, Result};

/// A connection to a cluster, with one session at a time. Clones share both.
///
/// It moves to another member when its own fails, and opens a new session when the old one expires.
/// The session is closed once the last clone, guard and subscription is dropped; a program that is
/// about to exit should await [`close`](Self::close).
#[derive(Clone)]
pub struct Client {
    pub(crate) engine: Arc<Engine>,
}

impl Client {
    /// The id of the session, as in [`Stat::ephemeral_owner`](crate::Stat). None between sessions.
    pub fn session_id(&self) -> Option<u64> {
        self.engine.session_id()
    }

    /// The timeout that the server granted, which may be shorter or longer than was asked for. None between
    /// sessions.
    pub fn session_timeout(&self) -> Option<Duration> {
        self.engine.session_timeout()
    }

    /// How long the session is sure to last if no further heartbeat is answered. Zero between sessions.
    pub fn valid_for(&self) -> Duration {
        self.engine.valid_for()
    }

    /// The member that the client is connected to, if any.
    pub fn server(&self) -> Option<String> {
        self.engine.server()
    }

    /// Sends any unary request of the contract at once. It takes effect at most once.
    pub fn call<M: Method>(&self, request: &M) -> Pending<M, M::Response> {
        self.engine.call(request, Repeat::InSession, identity)
    }

    /// Ends the session for all clones. Its holds are lost and its ephemeral nodes go at once.
    pub async fn close(&self) -> Result<()> {
        self.engine.close().await
    }

    pub(crate) fn default_acl(&self) -> Vec<AclEntry> {
        self.engine.settings().acl.clone().into()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Client")
            .field("server", &self.server())
            .field("session", &self.session_id())
            .finish()
    }
}
