//! Several locks, all or none. It joins every wait queue in one transaction, so any two callers stand in the
//! same order in all the queues that they share, and no cycle of waiters can form.

use std::collections::BTreeSet;

use latchd_core::{ClaimKind, Error, Hold, Path, TreeView};

use crate::claim;
use crate::claim::{ClaimOptions, GrantedClaim};
use crate::plan::Plan;
use crate::recipe::{Recipe, Verdict};

/// Each wake-up looks at all of them.
pub const MOST_PATHS: usize = 256;

pub struct MultiLock {
    paths: BTreeSet<Path>,
    claim: ClaimOptions,
}

impl MultiLock {
    pub fn new(paths: BTreeSet<Path>, claim: ClaimOptions) -> Result<Self, Error> {
        if !(1..=MOST_PATHS).contains(&paths.len()) {
            return Err(Error::BadArgument(format!("a multi-lock has from 1 to {MOST_PATHS} paths")));
        }
        Ok(Self { paths, claim })
    }
}

impl Recipe for MultiLock {
    /// In order of path.
    type Grant = Vec<GrantedClaim>;

    fn plan(&self) -> Plan {
        self.paths.iter().flat_map(|path| self.claim.plan(path, ClaimKind::Plain.marker())).collect()
    }

    fn most_nodes(&self) -> usize {
        self.paths.len()
    }

    fn made(&self, hold: &Hold) -> bool {
        hold.nodes().count() == self.paths.len()
            && hold
                .nodes()
                .zip(&self.paths)
                .all(|(node, path)| claim::is_claim(node, path, ClaimKind::Plain.marker()))
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<Vec<GrantedClaim>>, Error> {
        let mut turns = Vec::new();
        for claim in hold.nodes() {
            match claim::evaluate(view, claim)? {
                Verdict::Granted(turn) => turns.push(turn),
                waiting => return Ok(waiting.map(|_| turns)),
            }
        }
        Ok(Verdict::Granted(turns))
    }
}
