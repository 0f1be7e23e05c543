//! Where a command enters the state machine.

use std::time::Duration;

use super::command::Command;
use super::release::free_resources;
use super::state_machine::State;
use crate::recipes::{follow_drained_instances, index_services, start_lock_delays};
use crate::tree::{Changes, Committed, Notice, Outcome, Results, Session};
use crate::types::{ClusterVersion, Error, SessionId, Zxid, limits};

impl State {
    /// Applies a command at a time in milliseconds since 1970, and adds what it did to `changes`.
    pub fn apply(&mut self, command: Command, time: i64, changes: &mut Changes) -> Outcome {
        let first_event = changes.events.len();
        let outcome = self.run(command, time, changes);
        index_services(&mut self.tree, &changes.events[first_event..], None);
        follow_drained_instances(&mut self.tree, &changes.events[first_event..], time);
        outcome
    }

    fn run(&mut self, command: Command, time: i64, changes: &mut Changes) -> Outcome {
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
            Command::Release { by, request, answered_below, hold, taken } => {
                return self.once(by, request, answered_below, |state| {
                    state.release(by.session, hold, taken, changes)
                });
            }
            Command::Exchange { write, hold, since } => {
                return self.exchange(write, hold, since, time, changes);
            }
            Command::OpenSession { password, timeout, address } => {
                Error::check_room("sessions", self.sessions.len(), limits::SESSIONS)?;
                let session = Session {
                    password,
                    timeout,
                    epoch: 0,
                    address,
                    silence: Duration::ZERO,
                    results: Results::default(),
                };
                self.sessions.insert(SessionId(zxid.0), session.into());
            }
            Command::ResumeSession { session: id, password, address } => {
                // A wrong password learns nothing, not even whether the session exists.
                let session = self.session_mut(id).filter(|session| session.password == password);
                let session = session.ok_or(Error::SessionExpired)?;
                session.epoch = zxid.0;
                session.address = address;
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
                // First, or the end of the session would delete those claims.
                start_lock_delays(&mut self.tree, session, time, &mut changes.events);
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

    fn end_session(&mut self, session: SessionId, zxid: Zxid, changes: &mut Changes) -> Result<(), Error> {
        self.result_bytes -= self.sessions.remove(&session).ok_or(Error::SessionExpired)?.results.bytes;
        self.staged.take_if(|staged| staged.session == session);
        free_resources(&mut self.tree, session, zxid, &mut changes.events);
        changes.notices.push(Notice::Detached(session));
        Ok(())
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
            self.zxid = Zxid::start_of(self.zxid.epoch() + 1);
            self.epoch_is_due = false;
        }
    }
}
