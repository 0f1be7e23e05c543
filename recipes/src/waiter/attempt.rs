//! What one copy of a request may do to a hold that other copies may be serving too.
//!
//! A request can be sent to several members, and any of them can be far behind. Two invariants make that safe:
//!
//! - A caller is told of a grant only by the hold's latest attempt.
//! - A hold is withdrawn only by its latest attempt, and only if that knows that no caller was told of a grant.

use latchd_core::{
    Attempt, ClusterVersion, Command, Error, Hold, HoldId, Outcome, SessionId, State, WaitChange, Write,
};

use super::action::Driver;
use crate::recipe::{Recipe, reused_id};

/// The command that asks for a hold, and the attempt that it makes. `write` has the recipe's plan.
pub fn first_command(
    recipe: &impl Recipe,
    write: Write,
    version: ClusterVersion,
    driver: &impl Driver,
) -> (Attempt, Command) {
    match driver.unary_link() {
        Some(link) if version >= ClusterVersion::V2 => {
            let attempt = Attempt::unary(driver.random());
            (attempt, Command::Acquire { write, attempt, link, granted_if: recipe.granted_if() })
        }
        _ => (Attempt::STREAM, Command::Write(write)),
    }
}

/// The hold that `first_command` has made, or that an earlier copy of it had.
pub fn hold_of(outcome: Outcome) -> Result<HoldId, Error> {
    match outcome.map_err(Error::from) {
        Ok(committed) => committed.hold.ok_or_else(reused_id),
        // The request was sent before, and has no hold now.
        Err(Error::Forgotten) => Err(Error::NotAcquired),
        Err(error) => Err(error),
    }
}

/// This copy's attempt, and what it knows of the others. Packed, since every held lock has one.
#[derive(Clone, Copy)]
#[repr(Rust, packed)]
pub(super) struct OwnAttempt {
    pub id: Attempt,
    /// False for a copy that was answered from the session's results, and so never became the hold's attempt.
    pub was_ever_latest: bool,
    /// No other copy has told a caller of a grant. That stays true for as long as this attempt is the latest.
    pub may_withdraw: bool,
}

impl OwnAttempt {
    /// `state` must be as it is right after this copy was applied.
    pub fn new(id: Attempt, state: &State, session: SessionId, hold: HoldId) -> Self {
        let own = state.hold(session, hold).ok().filter(|hold| hold.attempt == id);
        let is_first_copy = own.is_some_and(|hold| hold.zxid == state.zxid());
        let is_logged_as_waiting = own.is_some() && state.wait(session, hold).is_some();
        Self { id, was_ever_latest: own.is_some(), may_withdraw: is_first_copy || is_logged_as_waiting }
    }

    pub fn is_latest(&self, hold: &Hold) -> bool {
        hold.attempt == { self.id }
    }

    /// A hold that still waits has never been granted, whichever copy made it.
    pub fn saw_it_waiting(&mut self, hold: &Hold) {
        self.may_withdraw |= self.is_latest(hold);
    }

    /// What to log when a unary call ends and its caller has had no grant.
    pub fn when_unanswered(&self, has_request_id: bool) -> Option<WaitChange> {
        if !self.may_withdraw {
            None
        } else if !has_request_id {
            // It can never be sent again, or released.
            Some(WaitChange::Withdraw)
        } else if { self.id } == Attempt::STREAM {
            // Cluster version 1 cannot note that it is abandoned.
            None
        } else {
            Some(WaitChange::Abandon)
        }
    }
}
