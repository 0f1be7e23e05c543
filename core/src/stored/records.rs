//! The records of snapshots and backups.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::convert::{Stores, stored};
use super::values::{Acl, Caller, Data, Error, Fate, Lifetime, LinkId, Path, Stat};

#[derive(Debug, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "it lives only while it is encoded or decoded")]
pub(crate) enum Record {
    /// Comes before the other nodes.
    Root { zxid: u64, node: Node },
    /// Each parent comes before its children. The root's children have depth 1.
    Node { depth: usize, name: SmolStr, node: Node, seat: Option<Seat> },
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
    annex: Option<Box<Annex>>,
});

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Annex {
    created: u64,
    pzxid: u64,
    history: Option<Vec<Revision>>,
    trial: Option<Box<Trial>>,
    fate: Fate,
    asked: bool,
    terms: u32,
    token: Option<u64>,
}

impl Stores<crate::node::Annex> for Annex {
    fn store(annex: &crate::node::Annex) -> Self {
        Self {
            created: annex.created,
            pzxid: annex.pzxid.0,
            history: annex.history.as_ref().map(|history| Stores::store(&history.0)),
            trial: Stores::store(&annex.trial),
            fate: Stores::store(&annex.marks.fate),
            asked: annex.marks.asked,
            terms: annex.marks.terms,
            token: Stores::store(&annex.marks.token),
        }
    }

    fn load(self) -> crate::node::Annex {
        let Self { created, pzxid, history, trial, fate, asked, terms, token } = self;
        crate::node::Annex {
            created,
            pzxid: pzxid.load(),
            history: history.map(|revisions| crate::history::History(revisions.load())),
            trial: trial.load(),
            marks: crate::Marks {
                fate: fate.load(),
                asked,
                terms,
                token: token.load(),
                ..Default::default()
            },
            ..Default::default()
        }
    }
}

stored!(struct Revision for crate::Revision { version: i32, data: Data, zxid: u64, time: i64 });

stored!(struct Trial for crate::Trial { data: Data, audience: Data, zxid: u64, time: i64 });

stored!(struct Seat for crate::Seat { load: u32, reported: u32, weight: u32, picks: u64, parked: bool });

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

impl Stores<crate::session::Results> for Results {
    fn store(results: &crate::session::Results) -> Self {
        let kept = results.kept.iter().map(|(id, outcome)| (id.0, Stores::store(outcome))).collect();
        Self { floor: results.floor.0, kept, steps: results.steps }
    }

    fn load(self) -> crate::session::Results {
        let kept = self.kept.into_iter().map(|(id, outcome)| (id.load(), outcome.load())).collect();
        crate::session::Results::new(self.floor.load(), kept)
    }
}

stored!(struct Committed for crate::Committed { zxid: u64, effects: SmallVec<Effect, 1>, hold: Option<u64> });

stored!(struct Failed for crate::Failed { step: usize, error: Error });

stored!(enum Effect for crate::Effect {
    None,
    Created { path: Path, stat: Stat },
    Changed(stat: Stat),
    Borrowed { path: Path, data: Data, stat: Stat },
    Counted { before: i64, after: i64 },
});

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Hold {
    held: SmallVec<Held, 1>,
    committed: Committed,
}

impl Stores<crate::Hold> for Hold {
    fn store(hold: &crate::Hold) -> Self {
        Self { held: Stores::store(&hold.held), committed: Stores::store(&hold.committed) }
    }

    fn load(self) -> crate::Hold {
        crate::Hold {
            held: self.held.load(),
            committed: self.committed.load(),
            attempt: crate::Attempt::STREAM,
        }
    }
}

stored!(struct Held for crate::holds::Held { kind: HeldKind, path: Path, czxid: u64 });

stored!(enum HeldKind for crate::holds::Kind { Share, Load, Loan });

// Version 2.
stored!(enum Wait for crate::Wait { On(link: LinkId), Abandoned });
