//! What a waiter may do to a hold that other copies of its request may be serving too.
//!
//! This member may be far behind. So each change names the attempt that it is about, and the waiter withdraws
//! only a hold that it knows no caller was granted.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use latchd_core::{Attempt, Command, Error, Hold, HoldId, LinkId, SessionId, State, Wait, WaitChange};
use latchd_recipes::Recipe;
use prost::Message;

use super::{Phase, Progress, Waiter};

/// How one copy of a request stands to the others.
pub(super) struct Standing {
    attempt: Attempt,
    /// False for a copy that was answered from memory, and so never became the hold's attempt.
    was_ever_latest: bool,
    /// No other copy has told a caller of a grant. That stays true while `attempt` is the latest.
    is_untold: bool,
}

impl Standing {
    /// As of right after the copy was applied.
    pub fn new(attempt: Attempt, state: &State, session: SessionId, id: HoldId) -> Self {
        let own = state.hold(session, id).ok().filter(|hold| hold.attempt == attempt);
        let is_first_copy = own.is_some_and(|hold| hold.committed.zxid == state.zxid());
        let is_untold = is_first_copy || (own.is_some() && state.wait(session, id).is_some());
        Self { attempt, was_ever_latest: own.is_some(), is_untold }
    }

    pub fn is_latest(&self, hold: &Hold) -> bool {
        hold.attempt == self.attempt
    }

    pub fn was_ever_latest(&self) -> bool {
        self.was_ever_latest
    }

    pub fn saw_it_waiting(&mut self, hold: &Hold) {
        self.is_untold |= self.is_latest(hold);
    }
}

impl<R: Recipe, M: Message + 'static> Waiter<R, M> {
    /// `None` on a stream, whose waits are not noted.
    pub(super) fn own_link(&self) -> Option<LinkId> {
        self.channel.owes_answer.load(Ordering::Acquire).then(|| self.channel.link.id())
    }

    fn change(&self, attempt: Attempt, change: WaitChange) -> Command {
        Command::ChangeWait { by: self.by, hold: self.hold, attempt, change }
    }

    /// Becomes the hold's latest attempt, unless another has meanwhile, and looks again.
    pub(super) fn adopt(
        self: &Arc<Self>,
        progress: &mut Progress,
        hold: &Hold,
        wait: Option<Wait>,
        link: Option<LinkId>,
    ) {
        let attempt =
            if self.own_link().is_some() { Attempt::unary(rand::random()) } else { Attempt::STREAM };
        let waiter = self.clone();
        progress.is_busy = true;
        let command = self.change(hold.attempt, WaitChange::Adopt(attempt, link));
        self.channel.link.submit_unchecked(command, move |view, outcome| {
            let progress = &mut *waiter.progress.lock();
            progress.is_busy = false;
            if outcome.is_ok() {
                progress.standing = Standing { attempt, was_ever_latest: true, is_untold: wait.is_some() };
            }
            match progress.phase {
                Phase::Over => waiter.leave(progress),
                _ => waiter.look(progress, view),
            }
        });
    }

    /// Fails the call. If the hold is this copy's to withdraw, the caller hears only once it is gone.
    pub(super) fn give_up(self: &Arc<Self>, progress: &mut Progress, hold: &Hold, why: Error) {
        if !progress.standing.is_latest(hold) {
            return self.finish(progress, Err(Error::Superseded));
        }
        if !progress.standing.is_untold {
            // Its holder may be at work, so it stays. `Lost` tells the caller to release it.
            return self.finish(progress, Err(hold.nodes().next().cloned().map_or(why, Error::Lost)));
        }
        (progress.is_busy, progress.is_withdrawing) = (true, true);
        let (command, waiter) = (self.change(hold.attempt, WaitChange::Withdraw), self.clone());
        self.channel.link.submit_unchecked(command, move |view, outcome| {
            let progress = &mut *waiter.progress.lock();
            (progress.is_busy, progress.is_withdrawing) = (false, false);
            match outcome.map_err(Error::from) {
                _ if matches!(progress.phase, Phase::Over) => {}
                Ok(_) | Err(Error::NotHolder | Error::Lost(_)) => {
                    progress.standing.is_untold = false;
                    waiter.finish(progress, Err(why));
                }
                Err(_) => waiter.look(progress, view),
            }
        });
    }

    /// The call ends with no grant. A stream's hold stays for the next stream, and a unary call's does not.
    pub(super) fn leave(&self, progress: &mut Progress) {
        self.enter(progress, Phase::Over);
        let Standing { attempt, is_untold, .. } = progress.standing;
        let change = match (self.call, attempt) {
            _ if !is_untold || self.own_link().is_none() => return,
            // With no request id, it can never be sent again or released.
            (0, _) => WaitChange::Withdraw,
            // Cluster version 1 cannot note that it is abandoned.
            (_, Attempt::STREAM) => return,
            _ => WaitChange::Abandon,
        };
        self.channel.link.submit_unchecked(self.change(attempt, change), |_, _| {});
    }
}
