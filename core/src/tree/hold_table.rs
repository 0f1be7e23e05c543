//! Finding and recording a session's holds.

use smallvec::SmallVec;
use triomphe::Arc;

use super::data_tree::Tree;
use super::hold::{Attempt, Hold, HoldPart, PartKind, Wait};
use crate::types::{HoldId, Path, SessionId};

impl Tree {
    pub fn hold(&self, session: SessionId, id: HoldId) -> Option<&Hold> {
        self.resources.get(&session)?.holds.get(&id).map(|hold| &**hold)
    }

    pub fn has_part(&self, part: &HoldPart) -> bool {
        self.has(&part.path, part.czxid)
    }

    /// The first node of the hold that someone has deleted.
    pub fn lost_part<'a>(&self, hold: &'a Hold) -> Option<&'a Path> {
        hold.essential_parts().find(|part| !self.has_part(part)).map(|part| &part.path)
    }

    pub fn is_in_a_hold(&self, owner: SessionId, path: &Path) -> bool {
        self.resources
            .get(&owner)
            .and_then(|resources| resources.ephemerals.get(path))
            .is_some_and(|shares| *shares > 0)
    }

    /// Gives the hold that it replaces, which the caller must give back.
    pub fn add_hold(&mut self, session: SessionId, id: HoldId, hold: Hold) -> Option<Arc<Hold>> {
        let is_shared = |part: &&HoldPart| part.kind == PartKind::Ephemeral && self.has_part(part);
        let shared: SmallVec<_, 1> = hold.parts.iter().filter(is_shared).collect();
        let resources = self.resources_mut(session);
        for part in shared {
            if let Some(shares) = resources.ephemerals.get_mut(&part.path) {
                *shares += 1;
            }
        }
        resources.holds.insert(id, Arc::new(hold))
    }

    pub fn set_attempt(&mut self, session: SessionId, id: HoldId, attempt: Attempt, wait: Option<Wait>) {
        let Some(resources) = self.resources.get_mut(&session) else { return };
        let Some(hold) = resources.holds.get_mut(&id) else { return };
        if hold.attempt != attempt {
            Arc::make_mut(hold).attempt = attempt;
        }
        match wait {
            Some(wait) => resources.waits.insert(id, wait),
            None => resources.waits.remove(&id),
        };
    }
}
