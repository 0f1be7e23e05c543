//! How long each session has been silent, as the leader counts it.

use std::time::Duration;

use foldhash::HashMap;
use latchd_core::{Command, Session, SessionId, State};
use tokio::sync::Mutex;

use crate::state_machine::Logged;

/// Once so many nodes and holds are to go in one tick, other expiries wait for the next. Members serve
/// nothing else while they remove them.
const REMOVALS_PER_TICK: usize = 50_000;

pub(crate) struct Clock {
    pub silence: Duration,
    /// The most that the log may say.
    pub logged: Duration,
    /// Heard since the last tick.
    pub heard: bool,
    /// How much more silence is worth logging.
    pub step: Duration,
    pub expiring: bool,
}

impl Clock {
    pub fn new(session: &Session, step: Duration) -> Self {
        Self { silence: session.silence, logged: session.silence, heard: false, step, expiring: false }
    }

    fn tick(&mut self, id: SessionId, session: &Session, elapsed: Duration) -> Option<Command> {
        let timeout = session.timeout;
        if !std::mem::take(&mut self.heard) {
            self.silence += elapsed;
        }
        // A live client is heard every third of its timeout.
        let step = self.step.min(timeout / 2);
        if self.silence >= timeout {
            if !std::mem::replace(&mut self.expiring, true) {
                metrics::counter!("latchd_session_expiries_total").increment(1);
                let from = session.address.map(tracing::field::display);
                let reason = "its client was silent";
                tracing::info!(session = %id, from, reason, ?timeout, "a session expired");
            }
            Some(Command::ExpireSession(id))
        } else if self.silence >= self.logged + step {
            self.logged = self.silence;
            self.step = step * 2;
            Some(Command::NoteSilence(id, self.silence))
        } else {
            None
        }
    }
}

#[derive(Default)]
pub(crate) struct ClockTable {
    pub term: u64,
    pub clocks: HashMap<SessionId, Clock>,
}

impl ClockTable {
    pub fn tick(&mut self, state: &State, elapsed: Duration) -> Vec<Logged> {
        let mut due = Vec::new();
        let mut removals = 0;
        for (id, session) in state.sessions() {
            let Some(clock) = self.clocks.get_mut(&id) else {
                self.clocks.insert(id, Clock::new(session, Duration::MAX));
                continue;
            };
            let command = clock.tick(id, session, elapsed);
            if matches!(command, Some(Command::ExpireSession(_))) {
                if removals >= REMOVALS_PER_TICK {
                    continue;
                }
                removals += state.resource_count(id);
            }
            due.extend(command.as_ref().map(Logged::of));
        }
        if self.clocks.len() > state.sessions().len() {
            self.clocks.retain(|id, _| state.session(*id).is_some());
        }
        due
    }
}

/// The lock is held while decisions are logged, so the log has them in the order they were made.
#[derive(Default)]
pub(crate) struct SessionClocks(pub Mutex<ClockTable>);

#[cfg(test)]
mod tests {
    use latchd_core::*;

    use super::*;

    #[test]
    fn sessions_that_own_much_expire_over_several_ticks() {
        let mut state = State::default();
        let mut table = ClockTable::default();
        let apply = |state: &mut State, command| state.apply(command, 0, &mut Changes::default()).unwrap();
        let timeout = Duration::from_millis(100);
        for _ in 0..4 {
            let open = Command::OpenSession { password: Password([0; 16]), timeout, address: None };
            let session = SessionId(apply(&mut state, open).zxid.0);
            let target = Target::Sequential { parent: Path::ROOT, prefix: "e".into() };
            let create =
                Create { target, data: Data::NULL, acl: Acl::OPEN, lifetime: Lifetime::Ephemeral(session) };
            let steps = vec![Step::Create(create); REMOVALS_PER_TICK / 3 + 1].into();
            let caller = Caller::SERVER.into();
            let by = Some(Attachment { session, epoch: 0 });
            let write = Write { caller, by, request: None, answered_below: RequestId(0), steps };
            apply(&mut state, Command::Write(write));
        }
        let sessions_left = [(); 3].map(|()| {
            for due in table.tick(&state, timeout) {
                let Logged::Tree(command) = due else { panic!("{due:?}") };
                apply(&mut state, command.into());
            }
            state.sessions().len()
        });
        assert_eq!(sessions_left, [4, 1, 0]);
    }
}
