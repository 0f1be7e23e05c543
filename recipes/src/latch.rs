//! A leader latch: a lock whose holder is the leader, and whose claims carry the candidates' ids.
//!
//! A claim's data never changes, since that would use up the one-shot watch of a Curator candidate.

use latchd_core::{Condition, Data, Error, Hold, LockStep, Node, Path, Step, TreeView};

use crate::claim;
use crate::claim::{ClaimOptions, GrantedClaim, LATCH_MARKER};
use crate::lock_admin::Claimant;
use crate::plan::Plan;
use crate::recipe::{Recipe, Verdict, first_node, only_node};

pub struct Latch {
    pub path: Path,
    pub candidate: ClaimOptions,
}

impl Recipe for Latch {
    type Grant = GrantedClaim;

    fn plan(&self) -> Plan {
        self.candidate.plan(&self.path, LATCH_MARKER)
    }

    fn made(&self, hold: &Hold) -> bool {
        only_node(hold).is_some_and(|node| claim::is_claim(node, &self.path, LATCH_MARKER))
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<GrantedClaim>, Error> {
        claim::evaluate(view, first_node(hold)?)
    }

    /// As Curator's candidates do.
    fn rejoins(&self) -> bool {
        true
    }
}

/// Nobody leads while the last leader's delay runs.
pub fn leader(view: TreeView<'_>, path: &Path) -> Result<Option<Claimant>, Error> {
    Ok(leader_by(view, path, view.find(path)?.and_then(|latch| latch.wait_queue().first())))
}

/// The leader while this was the first claim.
pub fn leader_by(view: TreeView<'_>, path: &Path, first: Option<(&str, &Node)>) -> Option<Claimant> {
    first
        .filter(|(_, claim)| claim.owner().is_some())
        .map(|(name, claim)| Claimant::of(view, path, name, claim))
}

/// Makes `successor` the next leader, and asks the present one to resign. The candidates between them
/// lose their claims and stand again at the back, so tokens still rise with each term.
pub fn hand_over(view: TreeView<'_>, path: &Path, successor: &str) -> Result<Plan, Error> {
    let candidates = view.read(path)?.wait_queue();
    let no_candidate = || Error::BadArgument(format!("{path} has no candidate {successor:?}"));
    let is_successor = |claim: &Node| view.may_read(claim) && claim.data.bytes() == successor.as_bytes();
    let (place, (name, next)) =
        candidates.iter().enumerate().find(|(_, (_, claim))| is_successor(claim)).ok_or_else(no_candidate)?;
    let all = vec![Condition::CreatedAt(path.child(name), next.czxid)];
    let mut plan: Plan =
        [Step::If { all, then: Vec::new(), otherwise: vec![Step::Fail(no_candidate())] }].into();
    let mut ahead = candidates.iter().take(place);
    if let Some((leader, claim)) = ahead.next() {
        // Were the leader gone by then, one of those that lose their claims might be leading. While it
        // stays, so does the latch's node, which gives no number out twice.
        plan.push(claim::fence(path.clone(), claim.token()));
        plan.push(Step::Lock(LockStep::RequestRelease { path: path.child(leader), note: Data::NULL }));
        plan.extend(ahead.map(|(name, _)| Step::Discard { path: path.child(name) }));
    }
    Ok(plan)
}
