//! The words that describe the member as a whole.

use std::path::Path;

use latchd_replica::Role;
use latchd_replica::config::Suffrage;

use super::report::Report;
use crate::settings::host_name;
use crate::zookeeper::members::{published, to_text};
use crate::zookeeper::tally::Tally;

/// Clients choose features by the version, so it starts with that of the protocol.
const VERSION: &str = concat!("3.9.0-latchd-", env!("CARGO_PKG_VERSION"));

pub(super) fn envi() -> String {
    let host = host_name();
    let arch = std::env::consts::ARCH;
    format!("Environment:\nzookeeper.version={VERSION}\nhost.name={host}\nos.name=Linux\nos.arch={arch}\n")
}

fn bytes_below(path: &Path) -> u64 {
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    let size = |entry: std::fs::DirEntry| match entry.metadata() {
        Ok(file) if file.is_dir() => bytes_below(&entry.path()),
        file => file.map_or(0, |file| file.len()),
    };
    entries.map(size).sum()
}

impl Report<'_> {
    fn mode(&self) -> &'static str {
        let is_lone = self.service.context.settings.replica.members.is_empty();
        if is_lone { "standalone" } else { self.status.own.role.name() }
    }

    /// The traffic since the last `srst`, and the requests still to be answered.
    fn traffic(&self) -> (Tally, u64) {
        let mut tally = self.service.registry.lock().closed;
        let mut outstanding = 0;
        for connection in &self.connections {
            let shared = connection.shared.lock();
            tally.add(&shared.output.outbox.for_server);
            outstanding += shared.queued.requests as u64;
        }
        (tally, outstanding)
    }

    pub(super) fn srvr(&self, clients: &str) -> String {
        let (tally, outstanding) = self.traffic();
        let (min, mean, max) = tally.latency_ms();
        let received = tally.replies + outstanding;
        let sent = tally.sent();
        let connections = self.connections.len();
        let zxid = self.status.own.zxid.0;
        let mode = self.mode();
        let nodes = self.service.context.replica.read(|view| view.state().node_count());
        format!(
            "Zookeeper version: {VERSION}\n{clients}Latency min/avg/max: {min}/{mean:.4}/{max}\n\
             Received: {received}\nSent: {sent}\nConnections: {connections}\nOutstanding: {outstanding}\n\
             Zxid: {zxid:#x}\nMode: {mode}\nNode count: {nodes}\n"
        )
    }

    pub(super) fn mntr(&self) -> String {
        let (tally, outstanding) = self.traffic();
        let (min, mean, max) = tally.latency_ms();
        let state = self.state();
        let ephemerals: usize = state.sessions().map(|(id, _)| state.ephemeral_count(id)).sum();
        let voters = self.status.members.iter().filter(|member| member.config.suffrage == Suffrage::Voter);
        let descriptors = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
        let most_descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        let mut numbers = vec![
            ("min_latency", min as u64),
            ("max_latency", max as u64),
            ("packets_received", tally.replies + outstanding),
            ("packets_sent", tally.sent()),
            ("num_alive_connections", self.connections.len() as u64),
            ("outstanding_requests", outstanding),
            ("znode_count", state.node_count()),
            ("watch_count", self.watch_count() as u64),
            ("ephemerals_count", ephemerals as u64),
            ("global_sessions", state.sessions().len() as u64),
            ("approximate_data_size", state.tree_bytes()),
            ("open_file_descriptor_count", descriptors as u64),
            ("max_file_descriptor_count", most_descriptors.unwrap_or(u64::MAX)),
            ("quorum_size", voters.count() as u64),
            ("uptime", self.service.started.elapsed().as_millis() as u64),
        ];
        if self.mode() == Role::Leader.name() {
            let following = |role| self.others.iter().filter(|other| **other == role).count() as u64;
            let followers = following(Role::Follower);
            let observers = following(Role::Observer);
            numbers.extend([
                ("learners", followers + observers),
                ("synced_followers", followers),
                ("synced_observers", observers),
            ]);
        }
        let numbers: String =
            numbers.into_iter().map(|(name, value)| format!("zk_{name}\t{value}\n")).collect();
        format!(
            "zk_version\t{VERSION}\nzk_server_state\t{}\nzk_avg_latency\t{mean:.4}\n{numbers}",
            self.mode()
        )
    }

    pub(super) fn dirs(&self) -> String {
        let replica = &self.service.context.settings.replica;
        format!(
            "datadir_size: {}\nlogdir_size: {}\n",
            bytes_below(&replica.data_dir),
            bytes_below(&replica.log_dir)
        )
    }

    pub(super) fn conf(&self) -> String {
        let settings = &self.service.context.settings;
        let replica = &settings.replica;
        let sessions = settings.sessions;
        let pairs: [(&str, &dyn ToString); _] = [
            ("clientPort", &settings.ports.client.port),
            ("secureClientPort", &settings.ports.secure.as_ref().map_or(-1, |secure| i32::from(secure.port))),
            ("dataDir", &replica.data_dir.display()),
            ("dataDirSize", &bytes_below(&replica.data_dir)),
            ("dataLogDir", &replica.log_dir.display()),
            ("dataLogSize", &bytes_below(&replica.log_dir)),
            ("tickTime", &sessions.tick.as_millis()),
            ("maxClientCnxns", &settings.limits.per_address),
            ("minSessionTimeout", &sessions.min.as_millis()),
            ("maxSessionTimeout", &sessions.max.as_millis()),
            ("serverId", &replica.id),
        ];
        let mut text: String =
            pairs.iter().map(|(key, value)| format!("{key}={}\n", value.to_string())).collect();
        let lines = published(&self.service.context).0;
        if !lines.is_empty() {
            text += &format!("membership: \n{}", to_text(&lines, &self.status));
        }
        text
    }
}
