//! A fair, reentrant lock: each claim is an ephemeral sequential node, the lowest holds, and every
//! other watches only the one before it.

use latchd_core::{ClaimKind, Error, Hold, Path, TreeView};

use crate::claim;
use crate::claim::{ClaimOptions, GrantedClaim};
use crate::plan::Plan;
use crate::recipe::{Recipe, Verdict, first_node, only_node};

pub struct Lock {
    pub path: Path,
    pub claim: ClaimOptions,
}

impl Recipe for Lock {
    type Grant = GrantedClaim;

    fn plan(&self) -> Plan {
        self.claim.plan(&self.path, ClaimKind::Plain.marker())
    }

    fn made(&self, hold: &Hold) -> bool {
        only_node(hold).is_some_and(|node| claim::is_claim(node, &self.path, ClaimKind::Plain.marker()))
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<GrantedClaim>, Error> {
        claim::evaluate(view, first_node(hold)?)
    }
}
