//! The records of snapshots and backups.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::config::{ConfigDetails, GrayRelease, Revision};
use super::convert::{Stores, stored};
use super::registry::Drain;
use super::values::{Acl, Caller, Data, Error, Lifetime, LinkId, NodeKind, Path, Stat};
use crate::recipes::{AgreedSize, ClaimState, ConfigState};
use crate::tree::{Extensions, NodeKind as Kind, Rare};

#[derive(Debug, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "it lives only while it is encoded or decoded")]
pub(crate) enum Record {
    /// Comes before the other nodes.
    Root { zxid: u64, node: Node },
    /// Each parent comes before its children. The root's children have depth 1.
    Node { depth: usize, name: SmolStr, node: Node, load: Option<InstanceLoad> },
    /// With its id.
    Session(u64, Session),
    /// With its session's id and its own.
    Hold(u64, u64, Hold),
    /// The nodes so far were this session's unfinished import. The tree's own follow, from their root.
    Staged(u64),

    // Version 2.
    /// The first record.
    Version2 { epoch_is_due: bool, longest_delay_ms: u64 },
    /// Follows the node that it is about.
    Protection { guard: u8, quota_author: Option<Caller> },
    /// Follows the hold that it is about, if a unary call asked for that.
    Attempt { session: u64, hold: u64, attempt: u64, wait: Option<Wait> },
    /// Follows the first record, in a cluster that began with a restore.
    Restore { zxid: u64, time: i64, old_sessions_end: Option<i64> },
    /// Follows that, for each lock whose stand-in for an old holder was released.
    Released(Path),
    /// Follows the node that it is about.
    Config(ConfigDetails),
    /// Follows the nodes, for each instance that has a lasting drain.
    Drain(Path, Drain),
}

stored!(struct Node for crate::Node {
    data: Data,
    acl: Acl,
    lifetime: Lifetime,
    czxid: u64,
    mzxid: u64,
    ctime: i64,
    mtime: i64,
    version: i32,
    aversion: i32,
    extra: Option<Box<Extra>>,
});

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Extra {
    created: u64,
    pzxid: u64,
    history: Option<Vec<Revision>>,
    gray: Option<Box<GrayRelease>>,
    kind: NodeKind,
    is_release_requested: bool,
    agreed_size: u32,
    token: Option<u64>,
}

impl Stores<crate::tree::Extra> for Extra {
    fn store(extra: &crate::tree::Extra) -> Self {
        let none = Rare::default();
        let Rare { kind, extensions, .. } = extra.rare.as_deref().unwrap_or(&none);
        let config = extensions.get::<ConfigState>();
        let claim = extensions.get::<ClaimState>().copied().unwrap_or_default();
        Self {
            created: extra.created,
            pzxid: extra.pzxid.0,
            history: config.and_then(|config| Stores::store(&config.history)),
            gray: config.and_then(|config| Stores::store(&config.gray)),
            kind: Stores::store(kind),
            is_release_requested: claim.is_release_requested,
            agreed_size: extensions.get::<AgreedSize>().map_or(0, |size| size.0),
            token: Stores::store(&claim.token),
        }
    }

    fn load(self) -> crate::tree::Extra {
        let Self { created, pzxid, history, gray, kind, is_release_requested, agreed_size, token } = self;
        let mut extensions = Extensions::default();
        if history.is_some() || gray.is_some() {
            extensions.get_or_insert_with(|| ConfigState {
                history: history.load(),
                gray: gray.load(),
                ..ConfigState::default()
            });
        }
        let claim = ClaimState { is_release_requested, token: token.load() };
        if claim != ClaimState::default() {
            extensions.get_or_insert_with(|| claim);
        }
        if agreed_size != 0 {
            extensions.get_or_insert_with(|| AgreedSize(agreed_size));
        }
        let kind = kind.load();
        let is_rare = kind != Kind::Ordinary || extensions.iter().next().is_some();
        let rare = is_rare.then(|| Box::new(Rare { kind, extensions, quota_author: None }));
        crate::tree::Extra { created, pzxid: pzxid.load(), rare, ..Default::default() }
    }
}

stored!(struct InstanceLoad for crate::InstanceLoad { load: u32, reported: u32, weight: u32, picks: u64, parked: bool });

stored!(struct Session for crate::Session {
    password: [u8; 16],
    timeout: Duration,
    epoch: u64,
    address: Option<IpAddr>,
    silence: Duration,
    results: Results,
});

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Results {
    floor: u64,
    kept: Vec<(u64, Result<Committed, Failed>)>,
    /// A sum over `kept`, which a reader works out for itself.
    steps: usize,
}

impl Stores<crate::tree::Results> for Results {
    fn store(results: &crate::tree::Results) -> Self {
        let kept = results.kept.iter().map(|(id, outcome)| (id.0, Stores::store(outcome))).collect();
        Self { floor: results.floor.0, kept, steps: results.steps }
    }

    fn load(self) -> crate::tree::Results {
        let kept = self.kept.into_iter().map(|(id, outcome)| (id.load(), outcome.load())).collect();
        crate::tree::Results::new(self.floor.load(), kept)
    }
}

stored!(struct Committed for crate::Committed { zxid: u64, effects: SmallVec<Effect, 1>, hold: Option<u64> });

stored!(struct Failed for crate::Failed { step: usize, error: Error });

stored!(enum Effect for crate::Effect {
    None,
    Created { path: Path, stat: Stat },
    Changed(stat: Stat),
    Selected { path: Path, data: Data, stat: Stat },
    Counted { before: i64, after: i64 },
});

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Hold {
    parts: SmallVec<HoldPart, 1>,
    committed: Committed,
}

impl Hold {
    pub fn store(id: crate::HoldId, hold: &crate::Hold) -> Self {
        Self { parts: Stores::store(&hold.parts), committed: Stores::store(&hold.committed(id)) }
    }

    pub fn load(self) -> crate::Hold {
        let crate::Committed { zxid, effects, .. } = self.committed.load();
        let effects = (!effects.is_empty()).then(|| effects.into());
        crate::Hold { parts: self.parts.load(), zxid, effects, attempt: crate::Attempt::STREAM }
    }
}

stored!(struct HoldPart for crate::tree::HoldPart { kind: PartKind, path: Path, czxid: u64 });

stored!(enum PartKind for crate::tree::PartKind {
    Ephemeral,
    Pick,
    Item,
    // Version 2.
    Awaited,
});

// Version 2.
stored!(enum Wait for crate::Wait { On(link: LinkId), Abandoned });

/// One part of the state, as a snapshot or a backup holds it.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredRecord(pub(crate) Record);

impl StoredRecord {
    pub fn is_node(&self) -> bool {
        matches!(self.0, Record::Root { .. } | Record::Node { .. })
    }
}
