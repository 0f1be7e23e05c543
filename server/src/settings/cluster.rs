//! The settings of the replica: storage, members and how they trust each other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use latchd_replica::config::{Config, MemberId, Suffrage};

use super::endpoint::Endpoint;
use super::error::SettingsError;
use super::keys::{Keys, read_text, without_comment};
use super::members::ServerLine;

/// The replica's settings, but for the two that need a bound port and loaded certificates.
pub(super) struct Cluster {
    pub config: Config,
    pub lines: BTreeMap<MemberId, ServerLine>,
    /// A peer address that other machines can reach.
    pub exposed: Option<Endpoint>,
}

impl Cluster {
    pub fn read(keys: &mut Keys) -> Result<Self, SettingsError> {
        let mut config = read_storage(keys)?;
        let lines = read_lines(keys)?;
        let id = keys.parse("latchd.id", "a member id, such as 1")?;
        config.id = match id {
            Some(id) => id,
            None if lines.is_empty() => config.id,
            None => read_myid(&config.data_dir)?,
        };
        let own_line = lines.get(&config.id);
        if own_line.is_none() && !lines.is_empty() {
            return Err(SettingsError::NotAMember(config.id));
        }
        let mut peer_listen: Option<Endpoint> = keys.parse("latchd.peerListen", "HOST:PORT")?;
        if keys.switch("quorumListenOnAllIPs")? == Some(true) && peer_listen.is_none() {
            peer_listen = own_line.map(|line| Endpoint::new("", line.peer.port));
        }
        let peers = lines.values().map(|line| &line.peer).chain(&peer_listen);
        let exposed = peers.filter(|_| !lines.is_empty()).find(|peer| !peer.is_loopback()).cloned();
        config.peer_listen = peer_listen.map(|endpoint| endpoint.to_string());
        config.members = lines.iter().map(|(id, line)| (*id, line.member())).collect();
        config.join_only = keys.switch("latchd.join")? == Some(true);
        if config.join_only && lines.is_empty() {
            return Err(SettingsError::refused("latchd.join", "name the members to join, with --members"));
        }
        config.cluster_secret = keys.secret("latchd.clusterSecret")?;
        config.election_timeout = keys.duration("latchd.electionTimeout")?.unwrap_or(config.election_timeout);
        if config.election_timeout.as_millis() < 20 {
            return Err(SettingsError::refused("latchd.electionTimeout", "it must be 20ms or more"));
        }
        Ok(Self { config, lines, exposed })
    }
}

fn read_storage(keys: &mut Keys) -> Result<Config, SettingsError> {
    let data_dir = keys.text("dataDir")?.unwrap_or_else(|| "./latchd-data".to_owned());
    let mut config = Config::lone(data_dir.into(), String::new());
    config.log_dir = keys.text("dataLogDir")?.map_or(config.log_dir, PathBuf::from);
    config.container_grace =
        keys.duration("znode.container.checkIntervalMs")?.unwrap_or(config.container_grace);
    config.digest_interval = keys.duration("latchd.digestInterval")?.unwrap_or(config.digest_interval);
    if let Some(count) = keys.parse::<usize>("autopurge.snapRetainCount", "a number of snapshots")? {
        config.snapshots_kept = count.max(1);
    }
    // ZooKeeper takes a size below 1 to mean "not by size".
    if let Some(kib @ 1..) = keys.parse::<i64>("snapSizeLimitInKb", "a number of KiB")? {
        config.snapshot_after_bytes = kib.unsigned_abs().saturating_mul(1024);
    }
    Ok(config)
}

fn read_lines(keys: &mut Keys) -> Result<BTreeMap<MemberId, ServerLine>, SettingsError> {
    let mut lines = BTreeMap::<MemberId, ServerLine>::new();
    for entry in keys.take_prefixed("server.") {
        let Ok(id) = entry.key["server.".len()..].parse() else {
            return Err(SettingsError::refused(entry, "a member's id is a number, as in server.1"));
        };
        let line: ServerLine = entry.value.parse().map_err(|expected| entry.invalid(expected))?;
        if let Some((twin, _)) = lines.iter().find(|(other, known)| **other == id || known.peer == line.peer)
        {
            return Err(SettingsError::refused(
                entry,
                format!("it repeats the id or address of server.{twin}"),
            ));
        }
        lines.insert(id, line);
    }
    if !lines.is_empty() && lines.values().all(|line| line.suffrage == Suffrage::Observer) {
        return Err(SettingsError::refused(
            "server.N",
            "every member is an observer; at least one must vote",
        ));
    }
    Ok(lines)
}

fn read_myid(data_dir: &Path) -> Result<MemberId, SettingsError> {
    let myid = data_dir.join("myid");
    if !myid.exists() {
        return Err(SettingsError::NoId { myid });
    }
    let value = without_comment(&read_text(&myid)?);
    value.parse().map_err(|_| SettingsError::Invalid {
        setting: myid.display().to_string(),
        value,
        expected: "a member id, such as 1",
    })
}
