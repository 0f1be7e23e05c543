//! All that the log decides: the tree, and a few facts about the cluster itself.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::time::Duration;

use latchd_core::{Command, Loader, State};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::config::MemberId;
use crate::journal::Journal;
use crate::raft_types::{Origin, SnapshotMeta};
use crate::storage::{RecordReader, RecordWriter, SnapshotFile};

/// The newest set of log entries that this build can apply. A cluster keeps the version that it was
/// founded with until an entry raises it, and a member that knows less is refused.
pub(crate) const CLUSTER_VERSION: u32 = 1;

/// One command of a batch. The log holds these by position: add variants at the end.
#[derive(Debug, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "the large one is the common one")]
pub(crate) enum Logged {
    Tree(Command),
    Cluster(Decision),
}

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
}

impl Logged {
    pub fn encode_into(&self, buffer: &mut Vec<u8>) {
        postcard::to_io(self, buffer).expect("a vector accepts any write");
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub id: Option<Uuid>,
    pub version: u32,
    /// After a restore: how long holders from the old cluster may still be at work.
    pub quarantine: Option<Duration>,
    pub client_addresses: BTreeMap<MemberId, String>,
    /// The last batch applied from each member, as its generation and number.
    origins: BTreeMap<MemberId, (u64, u64)>,
}

impl Cluster {
    pub fn decide(&mut self, decision: Decision) {
        match decision {
            Decision::Found { id, version } if self.id.is_none() => {
                (self.id, self.version) = (Some(id), version)
            }
            Decision::Found { .. } | Decision::TakeDigest => {}
            Decision::Advertise { member, client_address } => {
                drop(self.client_addresses.insert(member, client_address))
            }
            Decision::EndQuarantine => self.quarantine = None,
        }
    }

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
#[derive(Clone, Default)]
pub(crate) struct Image {
    pub cluster: Cluster,
    pub state: State,
}

impl Image {
    pub fn write(&self, records: &mut RecordWriter<impl Write>) -> io::Result<()> {
        records.push(&self.cluster)?;
        self.state.write_records(|record| records.push(record))
    }

    pub fn read(mut records: RecordReader<impl Read>) -> io::Result<Self> {
        let cluster = records.read()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Self { cluster, state: read_state(&mut records)? })
    }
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
