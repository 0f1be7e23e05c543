//! Which copy of a request speaks for its hold, and whether anybody still waits for the grant.
//!
//! A request may be sent to several members, and any of them may be far behind. So a hold names its latest
//! attempt, and a change of its wait does nothing unless it names that one. A member tells its caller of a
//! grant only as the latest attempt, and withdraws only if it knows that nobody was told.
//!
//! A stream's holds need no more: resuming a session fences off the earlier stream, and a stream that is not
//! resumed lets its session expire. A unary call can end while its session lives on. So its wait is noted
//! until its member logs that it is about to answer, and a leader withdraws a wait whose call is gone.

use crate::tree::Tree;
use crate::{
    Attachment, Caller, Changes, Condition, Error, Hold, HoldId, Loans, Notice, Outcome, SessionId, State,
    Write,
};

/// Tells one copy of a request from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attempt(pub u64);

impl Attempt {
    /// That of every call on a stream. A session has only one stream at a time.
    pub const STREAM: Self = Self(0);

    /// That of a unary call, from a random number.
    pub fn unary(random: u64) -> Self {
        Self(random.max(1))
    }
}

/// One member's link to the cluster. All calls on it have ended once the member has a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkId {
    pub member: u64,
    pub generation: u64,
}

/// How a hold stands whose grant nobody has been told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// A unary call waits on this link.
    On(LinkId),
    /// No call waits. It keeps its place for a short time, in case the request is sent again.
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitChange {
    /// A new attempt waits on this link. With none, its caller is on a stream or is about to be answered.
    Adopt(Attempt, Option<LinkId>),
    Abandon,
    Withdraw,
}

impl Tree {
    pub fn set_attempt(&mut self, session: SessionId, id: HoldId, attempt: Attempt, wait: Option<Wait>) {
        let Some(estate) = self.estates.get_mut(&session) else { return };
        let Some(hold) = estate.holds.get_mut(&id) else { return };
        if hold.attempt != attempt {
            triomphe::Arc::make_mut(hold).attempt = attempt;
        }
        match wait {
            Some(wait) => estate.waits.insert(id, wait),
            None => estate.waits.remove(&id),
        };
    }

    fn has_its_turn(&self, hold: &Hold) -> bool {
        hold.nodes()
            .filter_map(|node| node.split())
            .all(|(parent, name)| self.get(parent).is_none_or(|parent| parent.line().admits(name)))
    }
}

impl State {
    pub(crate) fn acquire(
        &mut self,
        write: Write,
        attempt: Attempt,
        link: LinkId,
        granted_if: &[Condition],
        time: i64,
        changes: &mut Changes,
    ) -> Outcome {
        let by = write.by.ok_or(Error::NoSession)?;
        self.attached(by)?;
        if let Some((id, committed)) = self.hold_of(&write) {
            let wait = self.wait(by.session, id).map(|_| Wait::On(link));
            self.tree.set_attempt(by.session, id, attempt, wait);
            self.zxid = self.zxid.next();
            return Ok(committed);
        }
        let committed = self.write(write, time, changes)?;
        if let Some(id) = committed.hold
            && let Some(hold) = self.tree.hold(by.session, id)
        {
            let is_granted = self.tree.has_its_turn(hold)
                && Condition::all_hold(granted_if, self.view(&Caller::SERVER)) == Ok(true);
            self.tree.set_attempt(by.session, id, attempt, (!is_granted).then_some(Wait::On(link)));
        }
        Ok(committed)
    }

    pub(crate) fn change_wait(
        &mut self,
        by: Attachment,
        id: HoldId,
        attempt: Attempt,
        change: WaitChange,
        changes: &mut Changes,
    ) -> Result<(), Error> {
        // A unary call cleans up after itself even if its session has moved, since its attempt is unique.
        if attempt == Attempt::STREAM || matches!(change, WaitChange::Adopt(..)) {
            self.attached(by)?;
        }
        if self.hold(by.session, id)?.attempt != attempt {
            return Err(Error::Superseded);
        }
        match change {
            WaitChange::Adopt(next, link) => self.tree.set_attempt(by.session, id, next, link.map(Wait::On)),
            WaitChange::Abandon => self.tree.set_attempt(by.session, id, attempt, Some(Wait::Abandoned)),
            // It does not matter if someone has deleted one of its nodes.
            WaitChange::Withdraw => {
                drop(self.tree.release(by.session, id, Loans::Return, self.zxid.next(), &mut changes.events));
            }
        }
        changes.notices.push(Notice::HoldChanged(by.session, id));
        Ok(())
    }

    /// `None` if the hold is a stream's, or if a caller may have been told of its grant.
    pub fn wait(&self, session: SessionId, id: HoldId) -> Option<Wait> {
        self.tree.estates.get(&session)?.waits.get(&id).copied()
    }

    pub fn waits(&self) -> impl Iterator<Item = (SessionId, HoldId, Wait)> {
        let estates = self.tree.estates.iter().filter(|(_, estate)| !estate.waits.is_empty());
        estates.flat_map(|(session, estate)| estate.waits.iter().map(|(id, wait)| (*session, *id, *wait)))
    }
}
