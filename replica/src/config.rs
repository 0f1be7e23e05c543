//! What a member needs to know before it starts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::host::{Host, OsHost};

/// The `N` of `server.N`.
pub type MemberId = u64;

/// Whether a member counts towards a quorum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Suffrage {
    Voter,
    Observer,
}

/// A member as the settings name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberConfig {
    /// `host:port`, resolved again at each connection.
    pub peer_address: String,
    pub suffrage: Suffrage,
}

/// Mutual TLS between members. It is asked at each connection, so certificates can change.
pub trait PeerTls: Send + Sync {
    fn acceptor(&self) -> TlsAcceptor;
    fn connector(&self) -> TlsConnector;
}

#[derive(Clone)]
pub struct Config {
    pub id: MemberId,
    pub data_dir: PathBuf,
    pub log_dir: PathBuf,
    /// The founding members, this one included; empty for a lone node, which has no peer port.
    /// Once the cluster has formed, its log says who the members are.
    pub members: BTreeMap<MemberId, MemberConfig>,
    /// With an empty directory, wait for a cluster that exists rather than found an empty one.
    pub join_only: bool,
    /// Where to listen for peers, when that is not this member's own peer address.
    pub peer_listen: Option<String>,
    /// Where clients reach this member.
    pub client_address: String,
    pub cluster_secret: Option<String>,
    pub peer_tls: Option<Arc<dyn PeerTls>>,
    /// How long followers bear a silent leader. All other Raft timing follows from it.
    pub election_timeout: Duration,
    /// How long a container stays empty before it is deleted.
    pub container_grace: Duration,
    /// A snapshot is cut when the log has grown by this much, or by a quarter of the tree if that is more.
    pub snapshot_after_bytes: u64,
    pub snapshots_kept: usize,
    /// Past this size, writes that could grow the tree are refused.
    pub tree_bytes_limit: u64,
    /// The most that changes may take while watches have yet to hear of them. Past it, the slowest watch is ended.
    pub unsent_event_bytes_limit: usize,
    /// How often members compare their state.
    pub digest_interval: Duration,
    pub log_sizes: LogSizes,
    pub host: Arc<dyn Host>,
}

impl Config {
    /// A lone node with default timing.
    pub fn lone(data_dir: PathBuf, client_address: String) -> Self {
        Self {
            id: 1,
            log_dir: data_dir.clone(),
            data_dir,
            members: BTreeMap::new(),
            join_only: false,
            peer_listen: None,
            client_address,
            cluster_secret: None,
            peer_tls: None,
            election_timeout: Duration::from_millis(400),
            container_grace: Duration::from_secs(5),
            snapshot_after_bytes: 64 << 20,
            snapshots_kept: 2,
            tree_bytes_limit: 8 << 30,
            unsent_event_bytes_limit: 96 << 20,
            digest_interval: Duration::from_secs(300),
            log_sizes: LogSizes::default(),
            host: Arc::new(OsHost::default()),
        }
    }

    /// What the writes that wait on this member may take. They are admitted before they count towards the tree.
    pub(crate) fn pending_bytes_limit(&self) -> usize {
        (self.tree_bytes_limit / 16).clamp(8 << 20, 256 << 20) as usize
    }

    pub(crate) fn founding_voters(&self) -> BTreeSet<MemberId> {
        let voters = self.members.iter().filter(|(_, member)| member.suffrage == Suffrage::Voter);
        voters.map(|(id, _)| *id).chain(self.members.is_empty().then_some(self.id)).collect()
    }
}

#[derive(Clone, Copy)]
pub struct LogSizes {
    /// Segments double from this size, so a new or quiet member starts fast and stays small.
    pub first_segment: u64,
    pub largest_segment: u64,
    /// How much of what is already on disk also stays in memory.
    pub tail: u64,
}

impl Default for LogSizes {
    fn default() -> Self {
        Self { first_segment: 256 << 10, largest_segment: 16 << 20, tail: 8 << 20 }
    }
}
