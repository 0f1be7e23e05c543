//! What the words report on, and the two words that reset it.

use std::sync::Arc;

use latchd_core::Caller;
use latchd_replica::{Role, Status};

use crate::zookeeper::connection::Connection;
use crate::zookeeper::service::ZooKeeperService;
use crate::zookeeper::tally::Tally;

/// This member at the moment of one word.
pub(super) struct Report<'a> {
    pub service: &'a ZooKeeperService,
    pub status: Status,
    /// The roles of the members that answer, if the word needs them.
    pub others: Vec<Role>,
    pub connections: Vec<Arc<Connection>>,
    /// Paths are shown only if this caller could list them.
    pub asker: Option<Caller>,
}

impl Report<'_> {
    pub fn crst(&self) -> String {
        self.connections
            .iter()
            .for_each(|open| open.shared.lock().output.outbox.for_connection = Tally::default());
        "Connection stats reset.\n".into()
    }

    pub fn srst(&self) -> String {
        self.service.registry.lock().closed = Tally::default();
        self.connections
            .iter()
            .for_each(|open| open.shared.lock().output.outbox.for_server = Tally::default());
        "Server stats reset.\n".into()
    }
}
