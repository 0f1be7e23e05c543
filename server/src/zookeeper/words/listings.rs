//! The words that list connections, sessions and watches.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::UNIX_EPOCH;

use latchd_core::{Path, SessionId, State};

use super::report::Report;
use crate::zookeeper::connection::Connection;

/// Each heading on a line, with its items indented below it.
fn outline<K: Display + Ord, V: Display>(pairs: impl Iterator<Item = (K, V)>) -> (usize, String) {
    let mut groups = BTreeMap::<K, String>::new();
    pairs.for_each(|(heading, item)| *groups.entry(heading).or_default() += &format!("\t{item}\n"));
    (groups.len(), groups.iter().map(|(heading, items)| format!("{heading}\n{items}")).collect())
}

fn describe(connection: &Connection, more: &str) -> String {
    let shared = connection.shared.lock();
    let tally = shared.output.outbox.for_connection;
    let queued = shared.queued.requests as u64;
    let address = connection.address;
    let received = tally.replies + queued;
    let sent = tally.sent();
    format!(" /{address}[1](queued={queued},recved={received},sent={sent}{more})\n")
}

impl Report<'_> {
    pub(super) fn stat(&self) -> String {
        let clients: String = self.connections.iter().map(|connection| describe(connection, "")).collect();
        self.srvr(&format!("Clients:\n{clients}\n"))
    }

    pub(super) fn cons(&self) -> String {
        self.connections
            .iter()
            .map(|connection| describe(connection, &self.details(connection)))
            .collect::<String>()
            + "\n"
    }

    fn details(&self, connection: &Connection) -> String {
        let shared = connection.shared.lock();
        let (min, mean, max) = shared.output.outbox.for_connection.latency_ms();
        let (op, xid, zxid, at, took) =
            shared.output.outbox.last_reply.map_or(("SESS", 0, 0, 0, 0), |(ticket, zxid, took)| {
                let at = (ticket.arrived + took).duration_since(self.service.started);
                (ticket.op.abbreviation(), ticket.xid.max(0), zxid.0, at.as_millis(), took.as_millis())
            });
        let session = connection.attachment.session;
        let timeout = connection.timeout.as_millis();
        let established = connection.established.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        format!(
            ",sid={session},lop={op},est={established},to={timeout},lcxid={xid:#x},lzxid={zxid:#x},lresp={at},\
             llat={took},minlat={min},avglat={mean:.0},maxlat={max}"
        )
    }

    pub(super) fn dump(&self) -> String {
        let state = self.state();
        let sessions: String =
            state.sessions().map(|(id, it)| format!("{id}\t{}ms\n", it.timeout.as_millis())).collect();
        let owned = state
            .sessions()
            .flat_map(|(id, _)| state.ephemerals(id).map(move |path| (format!("{id}:"), path)));
        let (owners, ephemerals) = outline(owned.filter(|(_, path)| self.may_see(&state, path)));
        let connections = self
            .connections
            .iter()
            .map(|it| format!("\tip: /{} sessionId: {}\n", it.address, it.attachment.session));
        format!(
            "SessionTracker dump:\nGlobal Sessions({}):\n{sessions}ephemeral nodes dump:\n\
             Sessions with Ephemerals ({owners}):\n{ephemerals}Connections dump:\n{}",
            state.sessions().len(),
            connections.collect::<String>()
        )
    }

    pub(super) fn watch_count(&self) -> usize {
        let count = |connection: &Connection| {
            connection.shared.lock().output.watches.iter().map(|(_, modes)| modes.count()).sum::<usize>()
        };
        self.connections.iter().map(|connection| count(connection)).sum()
    }

    pub(super) fn wchs(&self) -> String {
        let (sessions, paths): (BTreeSet<_>, BTreeSet<_>) = self.watched().unzip();
        format!(
            "{} connections watching {} paths\nTotal watches:{}\n",
            sessions.len(),
            paths.len(),
            self.watch_count()
        )
    }

    pub(super) fn wchc(&self) -> String {
        let state = self.state();
        outline(self.watched().filter(|(_, path)| self.may_see(&state, path))).1 + "\n"
    }

    pub(super) fn wchp(&self) -> String {
        let state = self.state();
        let visible = self.watched().filter(|(_, path)| self.may_see(&state, path));
        outline(visible.map(|(session, path)| (path, session))).1 + "\n"
    }

    fn watched(&self) -> impl Iterator<Item = (SessionId, Path)> {
        self.connections.iter().flat_map(|connection| {
            let shared = connection.shared.lock();
            shared
                .output
                .watches
                .iter()
                .map(|(path, _)| (connection.attachment.session, path.clone()))
                .collect::<Vec<_>>()
        })
    }

    /// A copy, so that a long listing does not hold writes up.
    pub(super) fn state(&self) -> State {
        self.service.context.replica.read(|view| view.state().clone())
    }

    /// READ on a node protects the names of its children.
    fn may_see(&self, state: &State, path: &Path) -> bool {
        let mut ancestors = std::iter::successors(path.parent(), Path::parent);
        self.asker
            .as_ref()
            .is_some_and(|asker| ancestors.all(|ancestor| state.view(asker).find(&ancestor).is_ok()))
    }
}
