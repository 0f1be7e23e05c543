//! The state machine: sessions and the tree, changed only by commands.

use crate::execute::Execution;
use crate::import::Staged;
use crate::session::Sessions;
use crate::tree::Tree;
use crate::{
    Attachment, Attempt, Caller, Changes, ClusterVersion, Command, Committed, Error, Hold, HoldId, Loans,
    Notice, Outcome, Path, RequestId, Session, SessionId, View, Write, Zxid, limits,
};

/// A clone takes constant time.
#[derive(Clone, Default)]
pub struct State {
    pub(crate) zxid: Zxid,
    pub(crate) tree: Tree,
    pub(crate) sessions: Sessions,
    pub(crate) staged: Option<Staged>,
    /// A new leader has not had an epoch of its own yet.
    pub(crate) epoch_is_due: bool,
}

impl State {
    /// Applies a command at a time in milliseconds since 1970, and adds what it did to `changes`.
    pub fn apply(&mut self, command: Command, time: i64, changes: &mut Changes) -> Outcome {
        self.begin_due_epoch(time);
        let mut zxid = self.zxid.next();
        match command {
            Command::Write(write) => return self.write(write, time, changes),
            Command::Acquire { write, attempt, link, granted_if } => {
                return self.acquire(write, attempt, link, &granted_if, time, changes);
            }
            Command::ChangeWait { by, hold, attempt, change } => {
                self.change_wait(by, hold, attempt, change, changes)?;
            }
            Command::Release { by, request, answered_below, hold, loans } => {
                return self.once(by, request, answered_below, |state| {
                    state.release(by.session, hold, loans, changes)
                });
            }
            Command::Exchange { write, hold, since } => {
                return self.exchange(write, hold, since, time, changes);
            }
            Command::OpenSession { password, timeout, address } => {
                Error::check_room("sessions", self.sessions.len(), limits::SESSIONS)?;
                let (silence, results) = Default::default();
                let session = Session { password, timeout, epoch: 0, address, silence, results };
                self.sessions.insert(SessionId(zxid.0), session.into());
            }
            Command::ResumeSession { session: id, password, address } => {
                // A wrong password learns nothing, not even whether the session exists.
                let session = self.session_mut(id).filter(|session| session.password == password);
                let session = session.ok_or(Error::SessionExpired)?;
                (session.epoch, session.address) = (zxid.0, address);
                changes.notices.push(Notice::Detached(id));
            }
            Command::CloseSession(by) => {
                self.attached(by)?;
                self.end_session(by.session, zxid, changes)?;
            }
            Command::Import(by, import) => {
                self.attached(by)?;
                zxid = self.import(by.session, import, &mut changes.events)?;
            }
            Command::ExpireSession(session) => {
                self.tree.let_claims_linger(session, time, &mut changes.events);
                self.end_session(session, zxid, changes)?;
            }
            Command::NoteSilence(session, silence) => {
                self.session_mut(session).ok_or(Error::SessionExpired)?.silence = silence;
            }
            Command::Reap { path, last_change } => self.reap(path, last_change, zxid, &mut changes.events)?,
        }
        self.zxid = zxid;
        Ok(Committed::without_effects(zxid))
    }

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
        Some((id, self.tree.hold(write.by?.session, id)?.committed.clone()))
    }

    fn exchange(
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
        if hold.committed.zxid != since {
            return Ok(hold.committed.clone());
        }
        let committed = self.execute(write, Some(id), time, changes)?;
        changes.notices.push(Notice::HoldChanged(by.session, id));
        Ok(committed)
    }

    fn execute(&mut self, write: Write, hold: Option<HoldId>, time: i64, changes: &mut Changes) -> Outcome {
        let before_last = write.steps.len().saturating_sub(1);
        Error::check_room("steps in a transaction", before_last, limits::TRANSACTION_STEPS)?;
        let (zxid, session) = (self.zxid.next(), write.by.map(|by| by.session));
        let (tree, events, caller) = (&mut self.tree, &mut changes.events, &*write.caller);
        let (sessions, (held, rollback, spent)) = (&self.sessions, Default::default());
        let mut execution =
            Execution { tree, sessions, events, caller, session, zxid, time, held, rollback, spent };
        let effects = execution.run(write.steps.into_iter())?;
        let held = execution.held;
        self.zxid = zxid;
        let hold = (!held.is_empty()).then(|| hold.unwrap_or(HoldId::of(write.request, zxid)));
        let committed = Committed { zxid, effects, hold };
        if let Some((session, id)) = session.zip(hold) {
            let attempt = self.tree.hold(session, id).map_or(Attempt::STREAM, |exchanged| exchanged.attempt);
            let hold = Hold { held, committed: committed.clone(), attempt };
            self.tree.put_hold(session, id, hold, zxid, &mut changes.events);
        }
        Ok(committed)
    }

    /// What `apply` would answer without running the command, since a copy of it came before.
    pub fn recall(&self, command: &Command) -> Option<Outcome> {
        let Write { by: Some(by), request: Some(id), .. } = command.write()? else { return None };
        match (self.attached(*by), self.tree.hold(by.session, HoldId(id.0))) {
            (Err(detached), _) => Some(Err(detached.into())),
            (_, Some(hold)) => Some(Ok(hold.committed.clone())),
            (Ok(session), None) => session.results.recall(*id),
        }
    }

    /// Runs a session's request, unless it has run before.
    fn once(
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
        let (outcome, version) = (run(self), self.version());
        if let Some(session) = self.session_mut(by.session) {
            session.results.forget_below(answered_below);
            session.results.record(id, outcome.clone(), version);
        }
        outcome
    }

    fn release(&mut self, session: SessionId, hold: HoldId, loans: Loans, changes: &mut Changes) -> Outcome {
        let (zxid, version) = (self.zxid.next(), self.version());
        let released = self.tree.release(session, hold, loans, zxid, &mut changes.events);
        if released != Err(Error::NotHolder) {
            self.zxid = zxid;
            changes.notices.push(Notice::HoldChanged(session, hold));
        } else if let Some((request, session)) = hold.request().zip(self.session_mut(session)) {
            // The request may still be on its way, and must not bring the claim back.
            session.results.record(request, Err(Error::NotAcquired.into()), version);
        }
        released?;
        Ok(Committed::without_effects(zxid))
    }

    fn end_session(&mut self, session: SessionId, zxid: Zxid, changes: &mut Changes) -> Result<(), Error> {
        self.sessions.remove(&session).ok_or(Error::SessionExpired)?;
        self.staged.take_if(|staged| staged.session == session);
        self.tree.dissolve_estate(session, zxid, &mut changes.events);
        changes.notices.push(Notice::Detached(session));
        Ok(())
    }

    pub(crate) fn session_mut(&mut self, id: SessionId) -> Option<&mut Session> {
        self.sessions.get_mut(&id).map(triomphe::Arc::make_mut)
    }

    /// Comes before the first entry of each leader.
    pub fn begin_term(&mut self) {
        if self.version() >= ClusterVersion::V2 {
            self.epoch_is_due = true;
        } else {
            self.zxid = Zxid::start_of(self.zxid.epoch() + 1);
        }
    }

    /// An epoch waits for the clock, or quick elections would take zxids past where a later cluster starts.
    fn begin_due_epoch(&mut self, time: i64) {
        if self.epoch_is_due && self.zxid.epoch() < Zxid::at(time).epoch() {
            (self.zxid, self.epoch_is_due) = (Zxid::start_of(self.zxid.epoch() + 1), false);
        }
    }

    /// Later writes come after this zxid.
    pub fn skip_to(&mut self, zxid: Zxid) {
        self.zxid = self.zxid.max(zxid);
    }

    /// What a backup holds: no session, and nothing that one owned.
    pub fn without_sessions(&self) -> Self {
        let mut state = self.clone();
        for &session in self.sessions.keys() {
            state.tree.dissolve_estate(session, self.zxid, &mut Vec::new());
        }
        state.sessions.clear();
        state.staged = None;
        state
    }

    /// The last write applied.
    pub fn zxid(&self) -> Zxid {
        self.zxid
    }

    pub fn view<'a>(&'a self, caller: &'a Caller) -> View<'a> {
        View { tree: &self.tree, caller, sessions: &self.sessions }
    }

    pub fn node_count(&self) -> u64 {
        self.tree.nodes
    }

    /// About how much memory the nodes take.
    pub fn tree_bytes(&self) -> u64 {
        self.tree.bytes + self.staged.as_ref().map_or(0, |staged| staged.tree.bytes)
    }

    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions.get(&id).map(|session| &**session)
    }

    pub fn sessions(&self) -> impl ExactSizeIterator<Item = (SessionId, &Session)> {
        self.sessions.iter().map(|(id, session)| (*id, &**session))
    }

    /// The session, if this attachment may still act for it.
    pub fn attached(&self, by: Attachment) -> Result<&Session, Error> {
        let session = self.session(by.session).ok_or(Error::SessionExpired)?;
        if session.epoch == by.epoch { Ok(session) } else { Err(Error::SessionMoved) }
    }

    pub fn ephemerals(&self, session: SessionId) -> impl Iterator<Item = &Path> {
        self.tree.estates.get(&session).into_iter().flat_map(|estate| estate.ephemerals.keys())
    }

    /// How many ephemeral nodes and holds go when the session ends.
    pub fn estate_size(&self, session: SessionId) -> usize {
        self.tree.estates.get(&session).map_or(0, |estate| estate.ephemerals.len() + estate.holds.len())
    }

    pub fn hold(&self, session: SessionId, id: HoldId) -> Result<&Hold, Error> {
        self.tree.hold(session, id).ok_or(Error::NotHolder)
    }

    /// Fails if one of the hold's nodes is gone.
    pub fn check_whole(&self, hold: &Hold) -> Result<(), Error> {
        self.tree.lost_part(hold).map_or(Ok(()), |path| Err(Error::Lost(path.clone())))
    }
}
