//! Adding to the hold of the transaction's request.

use super::context::Transaction;
use super::guard;
use super::nodes::Create;
use crate::tree::{Effect, HoldPart, Lifetime, PartKind};
use crate::types::{Error, Path, SessionId, Zxid, limits};

impl Transaction<'_> {
    /// The session, if it has room for one more hold.
    pub fn holder(&self) -> Result<SessionId, Error> {
        let session = self.session.ok_or(Error::NoSession)?;
        let holds = self.tree.resources.get(&session).map_or(0, |resources| resources.holds.len());
        Error::check_room("holds in a session", holds, limits::HOLDS_PER_SESSION)?;
        Ok(session)
    }

    /// Creates an ephemeral node that goes when the hold is released.
    pub fn create_held(&mut self, create: Create) -> Result<Effect, Error> {
        let lifetime = Lifetime::Ephemeral(self.holder()?);
        let guard = self.guard_for(&create.acl, guard::OWNERS);
        let created = self.create(Create { lifetime, ..create }, |node| node.set_guard(guard))?;
        Ok(self.hold_ephemeral(created))
    }

    pub fn create_held_when_absent(&mut self, create: Create) -> Result<Effect, Error> {
        match self.create_held(create) {
            Err(Error::NodeExists(path)) => {
                self.hold(PartKind::Awaited, path, self.zxid);
                Ok(Effect::None)
            }
            created => created,
        }
    }

    /// Adds the node that `created` names, and passes the effect on.
    pub fn hold_ephemeral(&mut self, created: Effect) -> Effect {
        if let Effect::Created { path, stat } = &created {
            self.hold(PartKind::Ephemeral, path.clone(), stat.czxid);
        }
        created
    }

    pub fn hold(&mut self, kind: PartKind, path: Path, czxid: Zxid) {
        self.hold_parts.push(HoldPart { kind, path, czxid });
    }
}
