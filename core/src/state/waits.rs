//! Which copy of a request speaks for its hold, and whether anybody still waits for the grant.
//!
//! A request may be sent to several members, and any of them may be far behind. So a hold names its latest
//! attempt, and a change of its wait does nothing unless it names that one. A member tells its caller of a
//! grant only as the latest attempt, and withdraws only if it knows that nobody was told.
//!
//! A stream's holds need no more: resuming a session fences off the earlier stream, and a stream that is not
//! resumed lets its session expire. A unary call can end while its session lives on. So its wait is noted
//! until its member logs that it is about to answer, and a leader withdraws a wait whose call is gone.

use super::command::{WaitChange, Write};
use super::condition::Condition;
use super::release::release;
use super::state_machine::State;
use crate::tree::{Attempt, Changes, Hold, LinkId, Outcome, TakenItems, Tree, Wait};
use crate::types::{Attachment, Caller, Error, HoldId, Path};

/// Whether the hold has its nodes, and each of its claims holds.
fn is_admitted(tree: &Tree, hold: &Hold) -> bool {
    let admits = |(parent, name)| tree.get(parent).is_none_or(|parent| parent.wait_queue().admits(name));
    hold.awaited_path().is_none() && hold.nodes().filter_map(Path::split).all(admits)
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
            let is_granted = is_admitted(&self.tree, hold)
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
        changes.notices.extend(self.tree.notice_of_hold(by.session, id));
        match change {
            WaitChange::Adopt(next, link) => self.tree.set_attempt(by.session, id, next, link.map(Wait::On)),
            WaitChange::Abandon => self.tree.set_attempt(by.session, id, attempt, Some(Wait::Abandoned)),
            // It does not matter if someone has deleted one of its nodes.
            WaitChange::Withdraw => {
                drop(release(
                    &mut self.tree,
                    by.session,
                    id,
                    TakenItems::Return,
                    self.zxid.next(),
                    &mut changes.events,
                ));
            }
        }
        Ok(())
    }
}
