//! Several locks, all or none. It joins every line in one transaction, so any two callers stand in the
//! same order in all the lines that they share, and no cycle of waiters can form.

use std::collections::BTreeSet;

use latchd_core::{Error, Hold, Mode, Path, View};

use crate::line::{self, Claim, Turn};
use crate::{Plan, Recipe, Verdict};

/// Each wake-up looks at all of them.
pub const MOST_PATHS: usize = 256;

pub struct MultiLock {
    paths: BTreeSet<Path>,
    claim: Claim,
}

impl MultiLock {
    pub fn new(paths: BTreeSet<Path>, claim: Claim) -> Result<Self, Error> {
        if !(1..=MOST_PATHS).contains(&paths.len()) {
            return Err(Error::BadArgument(format!("a multi-lock has from 1 to {MOST_PATHS} paths")));
        }
        Ok(Self { paths, claim })
    }
}

impl Recipe for MultiLock {
    /// In order of path.
    type Grant = Vec<Turn>;

    fn plan(&self) -> Plan {
        self.paths.iter().flat_map(|path| self.claim.plan(path, Mode::Plain.marker())).collect()
    }

    fn made(&self, hold: &Hold) -> bool {
        hold.nodes().count() == self.paths.len()
            && hold
                .nodes()
                .zip(&self.paths)
                .all(|(node, path)| line::is_claim(node, path, Mode::Plain.marker()))
    }

    fn evaluate(&self, view: View<'_>, hold: &Hold) -> Result<Verdict<Vec<Turn>>, Error> {
        let mut turns = Vec::new();
        for claim in hold.nodes() {
            match line::turn(view, claim)? {
                Verdict::Granted(turn) => turns.push(turn),
                waiting => return Ok(waiting.map(|_| turns)),
            }
        }
        Ok(Verdict::Granted(turns))
    }
}
