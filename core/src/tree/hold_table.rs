//! Finding and recording a session's holds.

use smallvec::SmallVec;
use triomphe::Arc;

use super::changes::Notice;
use super::data_tree::Tree;
use super::hold::{Attempt, Hold, HoldPart, PartKind, Wait};
use crate::types::{HoldId, Path, SessionId};

impl Tree {
    pub fn hold(&self, session: SessionId, id: HoldId) -> Option<&Arc<Hold>> {
        self.resources.get(&session)?.holds.get(&id)
    }

    /// To be taken before the hold changes.
    pub fn notice_of_hold(&self, session: SessionId, id: HoldId) -> Option<Notice> {
        self.hold(session, id)?.topics(session, id).next().map(Notice::HoldChanged)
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
    pub fn add_hold(&mut self, session: SessionId, id: HoldId, mut hold: Hold) -> Option<Arc<Hold>> {
        hold.parts.shrink_to_fit();
        let is_shared = |part: &&mut HoldPart| part.kind == PartKind::Ephemeral && self.has_part(part);
        let shared: SmallVec<_, 1> = hold.parts.iter_mut().filter(is_shared).collect();
        let ephemerals = &mut self.resources.entry(session).or_default().ephemerals;
        for part in shared {
            if let Some((path, shares)) = ephemerals.get_key_value_mut(&part.path) {
                // So that one copy of the path serves all.
                part.path = path.clone();
                *shares += 1;
            }
        }
        self.change_resources(session, |owned| owned.add_hold(id, hold))
    }

    pub fn remove_hold(&mut self, session: SessionId, id: HoldId) -> Option<Arc<Hold>> {
        self.resources
            .contains_key(&session)
            .then(|| self.change_resources(session, |owned| owned.remove_hold(id)))?
    }

    pub fn set_attempt(&mut self, session: SessionId, id: HoldId, attempt: Attempt, wait: Option<Wait>) {
        if self.hold(session, id).is_none() {
            return;
        }
        self.change_resources(session, |owned| {
            if let Some(hold) = owned.holds.get_mut(&id).filter(|hold| hold.attempt != attempt) {
                Arc::make_mut(hold).attempt = attempt;
            }
            match wait {
                Some(wait) => owned.waits.insert(id, wait),
                None => owned.waits.remove(&id),
            };
        });
    }
}
