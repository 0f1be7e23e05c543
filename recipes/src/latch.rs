//! A leader latch: a lock whose holder is the leader, and whose claims carry the candidates' ids.
//!
//! A claim's data never changes, since that would use up the one-shot watch of a Curator candidate.

use latchd_core::{Condition, Data, Error, Hold, Node, Path, Step, View};

use crate::line::{self, Claim, Turn};
use crate::oversight::Claimant;
use crate::{Plan, Recipe, Verdict, first_node, only_node};

pub(crate) const MARKER: &str = "latch-";

pub struct Latch {
    pub path: Path,
    pub candidate: Claim,
}

impl Recipe for Latch {
    type Grant = Turn;

    fn plan(&self) -> Plan {
        self.candidate.plan(&self.path, MARKER)
    }

    fn made(&self, hold: &Hold) -> bool {
        only_node(hold).is_some_and(|node| line::is_claim(node, &self.path, MARKER))
    }

    fn evaluate(&self, view: View<'_>, hold: &Hold) -> Result<Verdict<Turn>, Error> {
        line::turn(view, first_node(hold)?)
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
    let no_candidate = || Error::BadArgument(format!("{path} has no candidate {successor:?}"));
    let is_successor = |claim: &Node| view.may_read(claim) && claim.data.bytes() == successor.as_bytes();
    let (place, (name, next)) =
        line.iter().enumerate().find(|(_, (_, claim))| is_successor(claim)).ok_or_else(no_candidate)?;
    let all = vec![Condition::CreatedAt(path.child(name), next.czxid)];
    let mut plan: Plan =
        [Step::If { all, then: Vec::new(), otherwise: vec![Step::Fail(no_candidate())] }].into();
    let mut ahead = line.iter().take(place);
    if let Some((leader, claim)) = ahead.next() {
        // Were the leader gone by then, one of those that lose their claims might be leading. While it
        // stays, so does the latch's node, which gives no number out twice.
        plan.push(line::fence(path.clone(), claim.token()));
        plan.push(Step::Ask { path: path.child(leader), note: Data::NULL });
        plan.extend(ahead.map(|(name, _)| Step::Discard { path: path.child(name) }));
    }
    Ok(plan)
}
