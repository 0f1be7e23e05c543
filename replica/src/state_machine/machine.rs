//! All that the log decides: the tree, and a few facts about the cluster itself.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::time::Duration;

use latchd_core::{ClusterVersion, Command, Loader, State, StoredCommand, Zxid};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::journal::Journal;
use crate::config::MemberId;
use crate::raft_types::{Origin, SnapshotMeta};
use crate::storage::{RecordReader, RecordWriter, SnapshotFile};

/// The newest cluster version that this build can apply. A member that knows less than its cluster is refused.
pub(crate) const CLUSTER_VERSION: u32 = ClusterVersion::NEWEST.0;

/// One command of a batch, as the log holds it. It is encoded by position: add variants at the end.
#[derive(Debug, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "the large one is the common one")]
pub(crate) enum Logged {
    Tree(StoredCommand),
    Cluster(Decision),
}

/// Encoded by position too.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Decision {
    /// Only the first counts.
    Found {
        id: Uuid,
        version: u32,
    },
    Advertise {
        member: MemberId,
        client_address: String,
    },
    EndQuarantine,
    /// Each member hashes its state as it is here.
    TakeDigest,
    // Version 2.
    RaiseVersion(u32),
}

impl Logged {
    pub fn of(command: &Command) -> Self {
        Self::Tree(command.into())
    }

    pub fn encode_into(&self, buffer: &mut Vec<u8>) {
        postcard::to_io(self, buffer).expect("a vector accepts any write");
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Cluster {
    pub id: Option<Uuid>,
    pub version: u32,
    /// After a restore: how long holders from the old cluster may still be at work.
    pub quarantine: Option<Duration>,
    pub client_addresses: BTreeMap<MemberId, String>,
    /// The last batch applied from each member, as its generation and number.
    origins: BTreeMap<MemberId, (u64, u64)>,
}

/// The record that follows a snapshot's Raft metadata. It is encoded by position, and never changes.
#[derive(Serialize, Deserialize)]
struct StoredCluster {
    id: Option<Uuid>,
    version: u32,
    quarantine: Option<Duration>,
    client_addresses: BTreeMap<u64, String>,
    origins: BTreeMap<u64, (u64, u64)>,
}

impl Cluster {
    /// Whether the batch is its member's next, rather than a copy or one that overtook a lost one.
    pub fn admit(&mut self, origin: Origin) -> bool {
        let (generation, number) = self.origins.get(&origin.member).copied().unwrap_or_default();
        let next = (origin.generation == generation && origin.number == number + 1)
            || (origin.generation > generation && origin.number == 1);
        if next {
            self.origins.insert(origin.member, (origin.generation, origin.number));
        }
        next
    }

    pub fn generation_of(&self, member: MemberId) -> u64 {
        self.origins.get(&member).map_or(0, |(generation, _)| *generation)
    }
}

/// What a snapshot holds. A clone takes constant time.
#[derive(Clone)]
pub(crate) struct Image {
    pub cluster: Cluster,
    pub state: State,
}

impl Default for Image {
    fn default() -> Self {
        Self { cluster: Cluster::default(), state: State::unfounded() }
    }
}

impl Image {
    pub fn decide(&mut self, decision: Decision, time_ms: i64) {
        match decision {
            Decision::Found { id, version } if self.cluster.id.is_none() => {
                self.cluster.id = Some(id);
                self.raise_version(version);
                // Tokens must be above those of any cluster that had these clients before.
                if self.state.version() >= ClusterVersion::V2 {
                    self.state.skip_to(Zxid::at(time_ms));
                }
            }
            Decision::Found { .. } | Decision::TakeDigest => {}
            Decision::Advertise { member, client_address } => {
                self.cluster.client_addresses.insert(member, client_address);
            }
            Decision::EndQuarantine => self.cluster.quarantine = None,
            Decision::RaiseVersion(version) => self.raise_version(version),
        }
    }

    pub fn raise_version(&mut self, to: u32) {
        self.cluster.version = self.cluster.version.max(to);
        self.state.upgrade(ClusterVersion(to));
    }

    /// Snapshots go to peers as they are, so they keep the old format until every member can read the new.
    pub fn format(&self) -> u8 {
        format_of(&self.state)
    }

    pub fn write(&self, records: &mut RecordWriter<impl Write>) -> io::Result<()> {
        let Cluster { id, version, quarantine, client_addresses, origins } = self.cluster.clone();
        records.push(&StoredCluster { id, version, quarantine, client_addresses, origins })?;
        self.state.write_records(|record| records.push(&record))
    }

    pub fn read(mut records: RecordReader<impl Read>) -> io::Result<Self> {
        let StoredCluster { id, version, quarantine, client_addresses, origins } =
            records.read()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        let cluster = Cluster { id, version, quarantine, client_addresses, origins };
        Ok(Self { cluster, state: read_state(&mut records)? })
    }
}

/// Each cluster version has the format of the same number.
pub(crate) fn format_of(state: &State) -> u8 {
    state.version().0 as u8
}

pub(crate) fn read_state(records: &mut RecordReader<impl Read>) -> io::Result<State> {
    let mut loader = Loader::default();
    while let Some(record) = records.read()? {
        loader.push(record).map_err(io::Error::other)?;
    }
    Ok(loader.finish())
}

pub(crate) struct Machine {
    pub image: Image,
    /// The last entry applied, and the membership as of it.
    pub meta: SnapshotMeta,
    pub journal: Journal,
}

impl Machine {
    pub fn load(snapshot: &SnapshotFile) -> io::Result<Self> {
        let image = Image::read(snapshot.records()?)?;
        Ok(Self {
            journal: Journal::starting_after(image.state.zxid()),
            image,
            meta: snapshot.meta().clone(),
        })
    }

    pub fn applied_index(&self) -> u64 {
        self.meta.last_log_id.map_or(0, |id| id.index)
    }
}
