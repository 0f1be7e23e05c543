//! A leader latch: a lock whose holder is the leader, and whose claims carry the candidates' ids.
//!
//! A claim's data never changes, since that would use up the one-shot watch of a Curator candidate.

use latchd_core::{Error, Path, View};

use crate::Plan;
use crate::line::{self, Claim, Claimant};
pub use crate::lock::evaluate;

pub fn plan(path: Path, candidate: Claim) -> Plan {
    line::join(path, "latch-", candidate)
}

pub fn leader(view: View<'_>, path: &Path) -> Result<Option<Claimant>, Error> {
    Ok(line::claimants(view, path)?.1.next())
}
