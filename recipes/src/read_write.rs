//! A fair read-write lock: a writer waits for all claims before it, and a reader for the writers among them.
//!
//! A writer that also asks to read gets a claim with its own number and token, so no waiting writer
//! comes between the two.

use latchd_core::{ClaimKind, Error, Hold, HoldId, LockStep, Path, Step, TreeView};

use crate::claim;
use crate::claim::{ClaimOptions, GrantedClaim};
use crate::plan::Plan;
use crate::recipe::{Recipe, Verdict, first_node, only_node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    fn marker(self) -> &'static str {
        if self == Self::Read { ClaimKind::Read.marker() } else { ClaimKind::Write.marker() }
    }
}

pub struct ReadWriteLock {
    pub path: Path,
    pub access: Access,
    pub claim: ClaimOptions,
}

impl Recipe for ReadWriteLock {
    type Grant = GrantedClaim;

    fn plan(&self) -> Plan {
        self.claim.plan(&self.path, self.access.marker())
    }

    fn made(&self, hold: &Hold) -> bool {
        only_node(hold).is_some_and(|node| claim::is_claim(node, &self.path, self.access.marker()))
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<GrantedClaim>, Error> {
        claim::evaluate(view, first_node(hold)?)
    }
}

/// A read lock in exchange for this hold, which is a write lock.
pub struct Downgrade(pub HoldId);

impl Recipe for Downgrade {
    type Grant = GrantedClaim;

    fn plan(&self) -> Plan {
        [Step::Lock(LockStep::Downgrade { hold: self.0 })].into()
    }

    fn made(&self, hold: &Hold) -> bool {
        only_node(hold).is_some_and(|node| ClaimKind::of(node.name()) == ClaimKind::Read)
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<GrantedClaim>, Error> {
        claim::evaluate(view, first_node(hold)?)
    }
}
