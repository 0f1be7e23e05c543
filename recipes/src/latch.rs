//! A leader latch: a lock whose holder is the leader, and whose claims carry the candidates' ids.
//!
//! A claim's data never changes, since that would use up the one-shot watch of a Curator candidate.

use latchd_core::{Data, Error, Hold, Path, Step, View};

use crate::line::{self, Claim, PREDECESSOR, Turn};
use crate::oversight::Claimant;
use crate::{Plan, Recipe, Verdict, first_node};

pub(crate) const MARKER: &str = "latch-";

pub struct Latch {
    pub path: Path,
    pub candidate: Claim,
}

impl Recipe for Latch {
    type Grant = Turn;

    fn plan(&self) -> Plan {
        [self.candidate.join(&self.path, MARKER)].into()
    }

    fn evaluate(&self, view: View<'_>, hold: &Hold) -> Result<Verdict<Turn>, Error> {
        line::turn(view, first_node(hold)?, PREDECESSOR)
    }

    /// As Curator's candidates do.
    fn rejoins(&self) -> bool {
        true
    }
}

/// Nobody leads while the last leader's delay runs.
pub fn leader(view: View<'_>, path: &Path) -> Result<Option<Claimant>, Error> {
    let first =
        view.find(path)?.and_then(|latch| latch.line().first()).filter(|(_, claim)| claim.owner().is_some());
    Ok(first.map(|(name, claim)| Claimant::of(view, path, name, claim)))
}

/// Makes `successor` the next leader, and asks the present one to resign. The candidates between them
/// lose their claims and stand again at the back, so tokens still rise with each term.
pub fn hand_over(view: View<'_>, path: &Path, successor: &str) -> Result<Plan, Error> {
    let line = view.read(path)?.line();
    let place =
        line.iter().position(|(_, claim)| view.may_read(claim) && claim.data.bytes() == successor.as_bytes());
    let place =
        place.ok_or_else(|| Error::BadArgument(format!("{path} has no candidate {successor:.200?}")))?;
    let mut ahead = line.iter().take(place);
    let Some((leader, claim)) = ahead.next() else {
        return Ok([Step::Check { path: path.clone(), version: None }].into());
    };
    // Were the leader gone by then, one of those that lose their claims might be leading.
    let first_steps =
        [line::fence(path.clone(), claim.token()), Step::Ask { path: path.child(leader), note: Data::NULL }];
    Ok(first_steps
        .into_iter()
        .chain(ahead.map(|(name, _)| Step::Discard { path: path.child(name) }))
        .collect())
}
