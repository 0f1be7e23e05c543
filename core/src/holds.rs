//! Holds: all that one request took, which one release gives back.

use std::ops::Bound;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use triomphe::Arc;

use crate::execute::Execution;
use crate::tree::Tree;
use crate::{
    Acl, Committed, Create, Data, Effect, Error, Event, HoldId, Lifetime, Name, Path, Permissions, SessionId,
    Target, Zxid, limits,
};

/// What a session owns.
#[derive(Clone, Default)]
pub(crate) struct Estate {
    /// Each ephemeral node, with the number of holds that share it.
    pub ephemerals: OrdMap<Path, u32>,
    pub holds: OrdMap<HoldId, Arc<Hold>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub(crate) held: SmallVec<[Held; 1]>,
    /// The answer to the request, for when it is sent again.
    pub(crate) committed: Committed,
}

/// The czxid tells the node from a later one at the same path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Held {
    kind: Kind,
    path: Path,
    czxid: Zxid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    Share,
    Load,
}

impl Execution<'_> {
    fn holder(&self) -> Result<SessionId, Error> {
        let session = self.session.ok_or(Error::NoSession)?;
        let holds = self.tree.estates.get(&session).map_or(0, |estate| estate.holds.len());
        Error::check_room("holds in a session", holds, limits::HOLDS_PER_SESSION)?;
        Ok(session)
    }

    pub fn hold(&mut self, create: Create) -> Result<Effect, Error> {
        let lifetime = Lifetime::Ephemeral(self.holder()?);
        let effect = self.create(Create { lifetime, ..create }, |_| ())?;
        if let Effect::Created { path, stat } = &effect {
            self.held.push(Held { kind: Kind::Share, path: path.clone(), czxid: stat.czxid });
        }
        Ok(effect)
    }

    pub fn join(&mut self, parent: Path, prefix: Name, data: Data, acl: Acl) -> Result<Effect, Error> {
        let session = self.holder()?;
        let own = self
            .view()
            .read(&parent)?
            .children_from(Bound::Included(&prefix))
            .take_while(|(name, _)| name.starts_with(prefix.as_str()))
            .find(|(_, claim)| claim.owner() == Some(session))
            .map(|(name, claim)| (parent.child(name), claim.stat()));
        let Some((path, stat)) = own else {
            let target = Target::Sequential { parent, prefix };
            return self.hold(Create { target, data, acl, lifetime: Lifetime::Ephemeral(session) });
        };
        self.held.push(Held { kind: Kind::Share, path: path.clone(), czxid: stat.czxid });
        Ok(Effect::Created { path, stat })
    }

    pub fn borrow(&mut self, parent: &Path) -> Result<Effect, Error> {
        self.holder()?;
        let none = || Error::NoInstance(parent.clone());
        let node = self.view().find(parent)?.ok_or_else(none)?;
        let usable = |name: &Name| {
            let child = node.child(name)?;
            let usable = !child.data.bytes().is_empty() && child.acl.allows(self.caller, Permissions::READ);
            usable.then(|| (name.clone(), child.data.clone(), child.stat()))
        };
        let (name, data, stat) = match node.pool() {
            Some(pool) => pool.least_used_first().find_map(usable),
            None => node.children().map(|(name, _)| name).find_map(usable),
        }
        .ok_or_else(none)?;
        self.prepare_change();
        self.tree.pool_mut(parent.as_str()).update(&name, |seat| {
            (seat.load, seat.picks) = (seat.load.saturating_add(1), seat.picks + 1);
        });
        let path = parent.child(&name);
        self.held.push(Held { kind: Kind::Load, path: path.clone(), czxid: stat.czxid });
        Ok(Effect::Borrowed { path, data, stat })
    }

    pub fn weigh(&mut self, path: &Path, weight: u32) -> Result<(), Error> {
        // Whoever makes a node may weigh it, whatever ACL they give it.
        if self.tree.get(path.as_str()).is_none_or(|node| node.czxid != self.zxid) {
            self.view().access(path, Permissions::WRITE)?;
        }
        if let Some((parent, name)) = path.split() {
            self.prepare_change();
            self.tree.pool_mut(parent).update(&name.into(), |seat| seat.weight = weight.max(1));
        }
        Ok(())
    }
}

impl Tree {
    fn still_has(&self, held: &Held) -> bool {
        self.get(held.path.as_str()).is_some_and(|node| node.czxid == held.czxid)
    }

    pub fn hold(&self, session: SessionId, id: HoldId) -> Option<&Hold> {
        self.estates.get(&session)?.holds.get(&id).map(|hold| &**hold)
    }

    /// The first node of the hold that someone has deleted.
    pub fn lost_part<'a>(&self, hold: &'a Hold) -> Option<&'a Path> {
        hold.shares().find(|held| !self.still_has(held)).map(|held| &held.path)
    }

    pub fn add_hold(&mut self, session: SessionId, id: HoldId, hold: Hold) {
        let present: SmallVec<[_; 1]> = hold.shares().filter(|held| self.still_has(held)).collect();
        let estate = self.estate_mut(session);
        for held in present {
            if let Some(shares) = estate.ephemerals.get_mut(&held.path) {
                *shares += 1;
            }
        }
        estate.holds.insert(id, Arc::new(hold));
    }

    /// Gives back all that is left of a hold. It needs no permission, just as ending a session needs none.
    pub fn release(
        &mut self,
        session: SessionId,
        id: HoldId,
        zxid: Zxid,
        events: &mut Vec<Event>,
    ) -> Result<(), Error> {
        let hold = self.estates.get_mut(&session).and_then(|estate| estate.holds.remove(&id));
        let mut result = Ok(());
        for held in hold.ok_or(Error::NotHolder)?.held.iter().rev() {
            match (held.kind, self.still_has(held)) {
                (Kind::Share, true) => self.unshare(session, &held.path, zxid, events),
                (Kind::Share, false) => result = Err(Error::Lost(held.path.clone())),
                (Kind::Load, true) => self.unload(&held.path),
                (Kind::Load, false) => {}
            }
        }
        result
    }

    fn unshare(&mut self, session: SessionId, path: &Path, zxid: Zxid, events: &mut Vec<Event>) {
        match self.estate_mut(session).ephemerals.get_mut(path) {
            Some(shares @ 2..) => *shares -= 1,
            _ => self.remove(path, zxid, events),
        }
    }

    fn unload(&mut self, path: &Path) {
        if let Some((parent, name)) = path.split() {
            self.pool_mut(parent).update(&name.into(), |seat| seat.load = seat.load.saturating_sub(1));
        }
    }

    pub fn dissolve_estate(&mut self, session: SessionId, zxid: Zxid, events: &mut Vec<Event>) {
        let Some(estate) = self.estates.remove(&session) else { return };
        for held in estate.holds.values().flat_map(|hold| &hold.held) {
            if held.kind == Kind::Load && self.still_has(held) {
                self.unload(&held.path);
            }
        }
        estate.ephemerals.keys().for_each(|path| self.remove(path, zxid, events));
    }
}

impl Hold {
    fn shares(&self) -> impl Iterator<Item = &Held> {
        self.held.iter().filter(|held| held.kind == Kind::Share)
    }

    /// The nodes that it keeps alive.
    pub fn nodes(&self) -> impl Iterator<Item = &Path> {
        self.shares().map(|held| &held.path)
    }
}
