//! Session expiry. Silence counts only while this member leads and has a quorum.
//!
//! A new leader starts each clock again, from the silence that earlier leaders logged. Logged silence
//! is cleared through the log before the session's next heartbeat is answered.

use std::time::Duration;

use foldhash::HashMap;
use latchd_core::{Command, Session, SessionId, State};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::machine::Logged;
use crate::member::Member;

const TICK: Duration = Duration::from_millis(100);
/// A longer gap between ticks means that this process stood still, and could hear nobody.
const LONGEST_TICK: Duration = Duration::from_millis(500);

/// Silence that a leader inherits is logged this soon, and then in steps that double. So however
/// often leaders change, a third or more of each term that is longer than this counts.
const FIRST_STEP: Duration = Duration::from_millis(200);
/// Once so many nodes and holds are to go in one tick, other expiries wait for the next. Members serve
/// nothing else while they remove them.
const REMOVALS_PER_TICK: usize = 50_000;

struct Clock {
    silence: Duration,
    /// The most that the log may say.
    logged: Duration,
    /// Heard since the last tick.
    heard: bool,
    /// How much more silence is worth logging.
    step: Duration,
    doomed: bool,
}

impl Clock {
    fn new(session: &Session, step: Duration) -> Self {
        Self { silence: session.silence, logged: session.silence, heard: false, step, doomed: false }
    }

    fn tick(&mut self, id: SessionId, session: &Session, elapsed: Duration) -> Option<Command> {
        let timeout = session.timeout;
        if !std::mem::take(&mut self.heard) {
            self.silence += elapsed;
        }
        // A live client is heard every third of its timeout.
        let step = self.step.min(timeout / 2);
        if self.silence >= timeout {
            if !std::mem::replace(&mut self.doomed, true) {
                metrics::counter!("latchd_session_expiries_total").increment(1);
                let (from, reason) = (session.address.map(tracing::field::display), "its client was silent");
                tracing::info!(session = %id, from, reason, ?timeout, "a session expired");
            }
            Some(Command::ExpireSession(id))
        } else if self.silence >= self.logged + step {
            (self.logged, self.step) = (self.silence, step * 2);
            Some(Command::NoteSilence(id, self.silence))
        } else {
            None
        }
    }
}

#[derive(Default)]
struct Table {
    term: u64,
    clocks: HashMap<SessionId, Clock>,
}

impl Table {
    fn tick(&mut self, state: &State, elapsed: Duration) -> Vec<Logged> {
        let (mut due, mut removals) = (Vec::new(), 0);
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
                removals += state.estate_size(id);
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
pub(crate) struct Clocks(Mutex<Table>);

impl Member {
    /// Resets the sessions' clocks. It gives the term that those belong to, and the sessions past saving.
    pub(super) async fn hear(&self, sessions: Vec<SessionId>) -> Option<(Option<u64>, Vec<SessionId>)> {
        let table = &mut *self.clocks.0.lock().await;
        let (mut doomed, mut to_clear) = (Vec::new(), Vec::new());
        for id in sessions {
            // A session with no clock yet gets one at the next tick.
            match table.clocks.get_mut(&id) {
                Some(clock) if clock.doomed => doomed.push(id),
                Some(clock) => {
                    (clock.silence, clock.heard, clock.step) = (Duration::ZERO, true, Duration::MAX);
                    to_clear.extend((!clock.logged.is_zero()).then_some(id));
                }
                None => {}
            }
        }
        self.decide(
            table.term,
            to_clear.iter().map(|id| Logged::of(&Command::NoteSilence(*id, Duration::ZERO))),
        )
        .await?;
        for id in to_clear {
            table.clocks.entry(id).and_modify(|clock| clock.logged = Duration::ZERO);
        }
        Some((Some(table.term), doomed))
    }
}

pub(super) async fn run(member: &Member, term: u64) {
    let current = || member.local.read(|view| view.state().clone());
    let clocks = current().sessions().map(|(id, session)| (id, Clock::new(session, FIRST_STEP))).collect();
    *member.clocks.0.lock().await = Table { term, clocks };
    let mut last = Instant::now();
    loop {
        sleep(TICK).await;
        let idle = member.local.read(|view| view.state().sessions().len() == 0);
        let counts = !idle && member.confirm().await.is_some_and(|(confirmed, _)| confirmed == term);
        let mut table = member.clocks.0.lock().await;
        let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed().min(LONGEST_TICK);
        if counts {
            let due = table.tick(&current(), elapsed);
            // An expiry that fails here is due again at the next tick.
            member.decide(term, due).await;
        } else if idle {
            table.clocks = HashMap::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use latchd_core::*;

    use super::*;

    #[test]
    fn sessions_that_own_much_expire_over_several_ticks() {
        let (mut state, mut table) = (State::default(), Table::default());
        let apply = |state: &mut State, command| state.apply(command, 0, &mut Changes::default()).unwrap();
        for _ in 0..4 {
            let open = Command::OpenSession { password: Password([0; 16]), timeout: TICK, address: None };
            let session = SessionId(apply(&mut state, open).zxid.0);
            let target = Target::Sequential { parent: Path::ROOT, prefix: "e".into() };
            let create =
                Create { target, data: Data::NULL, acl: Acl::OPEN, lifetime: Lifetime::Ephemeral(session) };
            let steps = vec![Step::Create(create); REMOVALS_PER_TICK / 3 + 1].into();
            let (caller, by) = (Caller::SERVER.into(), Some(Attachment { session, epoch: 0 }));
            let write = Write { caller, by, request: None, answered_below: RequestId(0), steps };
            apply(&mut state, Command::Write(write));
        }
        let sessions_left = [(); 3].map(|()| {
            for due in table.tick(&state, TICK) {
                let Logged::Tree(command) = due else { panic!("{due:?}") };
                apply(&mut state, command.into());
            }
            state.sessions().len()
        });
        assert_eq!(sessions_left, [4, 1, 0]);
    }
}
