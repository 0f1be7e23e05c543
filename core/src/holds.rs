//! Holds: all that one request took, which one release gives back.

use imbl::OrdMap;
use smallvec::SmallVec;
use triomphe::Arc;

use crate::execute::Execution;
use crate::tree::Tree;
use crate::{
    Attempt, Committed, Create, Effect, Error, Event, EventKind, HoldId, Lifetime, Path, SessionId, Wait,
    Zxid, guard, limits,
};

/// What a session owns.
#[derive(Clone, Default)]
pub(crate) struct Estate {
    /// Each ephemeral node, with the number of holds that share it.
    pub ephemerals: OrdMap<Path, u32>,
    pub holds: OrdMap<HoldId, Arc<Hold>>,
    /// The holds that a unary call has waited for, and whose grant nobody has been told of.
    pub waits: OrdMap<HoldId, Wait>,
}

#[derive(Clone, Debug)]
pub struct Hold {
    pub(crate) held: SmallVec<Held, 1>,
    /// What its steps did, which is also the answer if the request is sent again.
    pub committed: Committed,
    /// The latest copy of its request.
    pub attempt: Attempt,
}

#[derive(Clone, Debug)]
pub(crate) struct Held {
    pub kind: Kind,
    pub path: Path,
    pub czxid: Zxid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An ephemeral node, which goes with the last hold that shares it.
    Share,
    /// One unit of load on a node.
    Load,
    /// A node that was set aside.
    Loan,
}

/// What becomes of the nodes that a hold has on loan, when it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loans {
    Return,
    Delete,
}

impl Execution<'_> {
    pub fn holder(&self) -> Result<SessionId, Error> {
        let session = self.session.ok_or(Error::NoSession)?;
        let holds = self.tree.estates.get(&session).map_or(0, |estate| estate.holds.len());
        Error::check_room("holds in a session", holds, limits::HOLDS_PER_SESSION)?;
        Ok(session)
    }

    pub fn hold(&mut self, create: Create) -> Result<Effect, Error> {
        let lifetime = Lifetime::Ephemeral(self.holder()?);
        let guard = self.guard_for(&create.acl, guard::OWNERS);
        let created = self.create(Create { lifetime, ..create }, |node| node.set_guard(guard))?;
        Ok(self.share(created))
    }

    pub fn share(&mut self, created: Effect) -> Effect {
        if let Effect::Created { path, stat } = &created {
            self.held.push(Held { kind: Kind::Share, path: path.clone(), czxid: stat.czxid });
        }
        created
    }

    pub fn load(&mut self, path: Path, czxid: Zxid) {
        self.held.push(Held { kind: Kind::Load, path, czxid });
    }

    pub fn lend(&mut self, path: Path) {
        self.held.push(Held { kind: Kind::Loan, path, czxid: self.zxid });
    }
}

impl Tree {
    fn still_has(&self, held: &Held) -> bool {
        self.has(&held.path, held.czxid)
    }

    pub fn hold(&self, session: SessionId, id: HoldId) -> Option<&Hold> {
        self.estates.get(&session)?.holds.get(&id).map(|hold| &**hold)
    }

    /// The first node of the hold that someone has deleted.
    pub fn lost_part<'a>(&self, hold: &'a Hold) -> Option<&'a Path> {
        hold.parts().find(|held| !self.still_has(held)).map(|held| &held.path)
    }

    pub fn is_in_a_hold(&self, owner: SessionId, path: &Path) -> bool {
        self.estates
            .get(&owner)
            .and_then(|estate| estate.ephemerals.get(path))
            .is_some_and(|shares| *shares > 0)
    }

    /// A hold that it replaces is given back.
    pub fn put_hold(
        &mut self,
        session: SessionId,
        id: HoldId,
        hold: Hold,
        zxid: Zxid,
        events: &mut Vec<Event>,
    ) {
        if let Some(earlier) = self.add_hold(session, id, hold) {
            drop(self.give_back(session, &earlier, Loans::Return, zxid, events));
        }
    }

    pub fn add_hold(&mut self, session: SessionId, id: HoldId, hold: Hold) -> Option<Arc<Hold>> {
        let shared = |held: &&Held| held.kind == Kind::Share && self.still_has(held);
        let present: SmallVec<_, 1> = hold.held.iter().filter(shared).collect();
        let estate = self.estate_mut(session);
        for held in present {
            if let Some(shares) = estate.ephemerals.get_mut(&held.path) {
                *shares += 1;
            }
        }
        estate.holds.insert(id, Arc::new(hold))
    }

    /// Gives back all that is left of a hold. It needs no permission, just as ending a session needs none.
    pub fn release(
        &mut self,
        session: SessionId,
        id: HoldId,
        loans: Loans,
        zxid: Zxid,
        events: &mut Vec<Event>,
    ) -> Result<(), Error> {
        let hold = self.estates.get_mut(&session).and_then(|estate| {
            estate.waits.remove(&id);
            estate.holds.remove(&id)
        });
        self.give_back(session, &*hold.ok_or(Error::NotHolder)?, loans, zxid, events)
    }

    fn give_back(
        &mut self,
        session: SessionId,
        hold: &Hold,
        loans: Loans,
        zxid: Zxid,
        events: &mut Vec<Event>,
    ) -> Result<(), Error> {
        let mut result = Ok(());
        for held in hold.held.iter().rev() {
            match (held.kind, self.still_has(held)) {
                (Kind::Share, true) => self.unshare(session, &held.path, zxid, events),
                (Kind::Loan, true) if loans == Loans::Return => self.move_up(&held.path, zxid, events),
                (Kind::Loan, true) => self.remove(&held.path, zxid, events),
                (Kind::Share | Kind::Loan, false) => result = Err(Error::Lost(held.path.clone())),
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

    /// Keeps in line, for their delay, the claims that hold for a session that is expiring.
    pub fn let_claims_linger(&mut self, session: SessionId, time: i64, events: &mut Vec<Event>) {
        let ephemerals = self.estates.get(&session).into_iter().flat_map(|estate| estate.ephemerals.keys());
        let delay = |path: &Path| {
            let (lock, name) = path.split()?;
            Some((path.clone(), self.get(lock)?.delay_of(name)?))
        };
        for (path, delay_ms) in ephemerals.filter_map(delay).collect::<Vec<_>>() {
            self.estate_mut(session).ephemerals.remove(&path);
            self.update(&path, EventKind::Marked, events, |claim| {
                (claim.lifetime, claim.mtime) = (Lifetime::Ttl(delay_ms), time)
            });
        }
    }

    pub fn dissolve_estate(&mut self, session: SessionId, zxid: Zxid, events: &mut Vec<Event>) {
        let Some(estate) = self.estates.remove(&session) else { return };
        for held in estate.holds.values().flat_map(|hold| &hold.held) {
            match held.kind {
                Kind::Load if self.still_has(held) => self.unload(&held.path),
                Kind::Loan if self.still_has(held) => self.move_up(&held.path, zxid, events),
                _ => {}
            }
        }
        estate.ephemerals.keys().for_each(|path| self.remove(path, zxid, events));
    }
}

impl Hold {
    fn parts(&self) -> impl Iterator<Item = &Held> {
        self.held.iter().filter(|held| held.kind != Kind::Load)
    }

    /// The nodes without which it is lost, in the order in which it took them.
    pub fn nodes(&self) -> impl Iterator<Item = &Path> {
        self.parts().map(|held| &held.path)
    }
}
