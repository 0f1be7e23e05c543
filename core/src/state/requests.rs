//! A session's requests, each of which takes effect once however often it is sent.

use super::command::{Command, Write};
use super::execute::run_steps;
use super::release::{give_back, release};
use super::state_machine::State;
use crate::transaction::{Requester, Transaction};
use crate::tree::{Attempt, Changes, Committed, Effect, Hold, Outcome, TakenItems};
use crate::types::{Attachment, ClusterVersion, Error, HoldId, RequestId, SessionId, Zxid, limits};

impl State {
    pub(crate) fn write(&mut self, write: Write, time: i64, changes: &mut Changes) -> Outcome {
        let Some(by) = write.by else { return self.execute(write, None, time, changes) };
        // A hold can outlast its place in the table of results.
        if let Some((id, committed)) = self.hold_of(&write) {
            self.attached(by)?;
            self.tree.set_attempt(by.session, id, Attempt::STREAM, None);
            return Ok(committed);
        }
        self.once(by, write.request, write.answered_below, |state| state.execute(write, None, time, changes))
    }

    /// What an earlier copy of the write took, and still has.
    pub(crate) fn hold_of(&self, write: &Write) -> Option<(HoldId, Committed)> {
        let id = HoldId(write.request?.0);
        Some((id, self.tree.hold(write.by?.session, id)?.committed(id)))
    }

    /// What `apply` would answer without running the command, since a copy of it came before.
    pub fn recall(&self, command: &Command) -> Option<Outcome> {
        let Write { by: Some(by), request: Some(id), .. } = command.write()? else { return None };
        match (self.attached(*by), self.tree.hold(by.session, HoldId(id.0))) {
            (Err(detached), _) => Some(Err(detached.into())),
            (_, Some(hold)) => Some(Ok(hold.committed(HoldId(id.0)))),
            (Ok(session), None) => session.results.recall(*id),
        }
    }

    /// Runs a session's request, unless it has run before.
    pub(super) fn once(
        &mut self,
        by: Attachment,
        request: Option<RequestId>,
        answered_below: RequestId,
        run: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let session = self.attached(by)?;
        let Some(id) = request else { return run(self) };
        if let Some(outcome) = session.results.recall(id) {
            return outcome;
        }
        let outcome = run(self);
        let kept = match outcome {
            // While the hold lasts it has the answer, and afterwards no answer needs the effects.
            Ok(Committed { zxid, hold: hold @ Some(_), .. }) if self.version() >= ClusterVersion::V2 => {
                Ok(Committed { hold, ..Committed::without_effects(zxid) })
            }
            _ => outcome.clone(),
        };
        self.record(by.session, id, kept, answered_below);
        outcome
    }

    fn record(&mut self, session: SessionId, id: RequestId, outcome: Outcome, answered_below: RequestId) {
        let version = self.version();
        let is_short = version >= ClusterVersion::V2 && self.result_bytes > limits::RESULT_BYTES;
        self.change_results(session, |results| {
            results.forget_below(answered_below);
            results.record(id, outcome, version);
            if is_short {
                results.trim_to_share();
            }
        });
    }

    pub(super) fn exchange(
        &mut self,
        write: Write,
        id: HoldId,
        since: Zxid,
        time: i64,
        changes: &mut Changes,
    ) -> Outcome {
        let by = write.by.ok_or(Error::NoSession)?;
        self.attached(by)?;
        let hold = self.tree.hold(by.session, id).ok_or(Error::NotHolder)?;
        if hold.zxid != since {
            return Ok(hold.committed(id));
        }
        let notice = self.tree.notice_of_hold(by.session, id);
        let committed = self.execute(write, Some(id), time, changes)?;
        changes.notices.extend(notice);
        Ok(committed)
    }

    fn execute(&mut self, write: Write, hold: Option<HoldId>, time: i64, changes: &mut Changes) -> Outcome {
        let before_last = write.steps.len().saturating_sub(1);
        Error::check_room("steps in a transaction", before_last, limits::TRANSACTION_STEPS)?;
        let zxid = self.zxid.next();
        let session = write.by.map(|by| by.session);
        let requester = Requester { caller: &write.caller, session, zxid, time };
        let mut tx = Transaction::begin(&mut self.tree, &self.sessions, &mut changes.events, requester);
        let effects = match run_steps(&mut tx, write.steps) {
            Ok(effects) => effects,
            Err(failed) => {
                tx.roll_back();
                return Err(failed);
            }
        };
        let traded_hold = tx.traded_hold;
        let parts = tx.commit();
        self.zxid = zxid;
        let hold = (!parts.is_empty()).then(|| hold.unwrap_or(HoldId::of(write.request, zxid)));
        let committed = Committed { zxid, effects, hold };
        if let Some((session, id)) = session.zip(hold) {
            let attempt = self.tree.hold(session, id).map_or(Attempt::STREAM, |exchanged| exchanged.attempt);
            let effects = match committed.effects.last() {
                _ if self.version() < ClusterVersion::V2 => Some(committed.effects.clone().into()),
                Some(selected @ Effect::Selected { .. }) => Some(Box::new([selected.clone()].into())),
                _ => None,
            };
            let hold = Hold { parts, zxid, effects, attempt };
            // The new hold comes first, so that a node which both share is not deleted in between.
            if let Some(exchanged) = self.tree.add_hold(session, id, hold) {
                drop(give_back(
                    &mut self.tree,
                    session,
                    &exchanged,
                    TakenItems::Return,
                    zxid,
                    &mut changes.events,
                ));
            }
            if let Some(traded) = traded_hold {
                changes.notices.extend(self.tree.notice_of_hold(session, traded));
                drop(release(&mut self.tree, session, traded, TakenItems::Return, zxid, &mut changes.events));
            }
        }
        Ok(committed)
    }

    pub(super) fn release(
        &mut self,
        session: SessionId,
        hold: HoldId,
        taken: TakenItems,
        changes: &mut Changes,
    ) -> Outcome {
        let zxid = self.zxid.next();
        changes.notices.extend(self.tree.notice_of_hold(session, hold));
        let released = release(&mut self.tree, session, hold, taken, zxid, &mut changes.events);
        if released != Err(Error::NotHolder) {
            self.zxid = zxid;
        } else if let Some(request) = hold.request() {
            // The request may still be on its way, and must not bring the claim back.
            self.record(session, request, Err(Error::NotAcquired.into()), RequestId(0));
        }
        released?;
        Ok(Committed::without_effects(zxid))
    }
}
