//! How long each session has been silent, as the leader counts it.
//!
//! A clock is looked at only when its silence could next matter, so a tick costs little for sessions that are alive.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::net::IpAddr;
use std::time::Duration;

use foldhash::HashMap;
use latchd_core::{Command, Session, SessionId, State};
use tokio::sync::Mutex;

/// Once so many nodes and holds are to go in one tick, other expiries wait for the next. Other writes wait while
/// they are removed.
const REMOVALS_PER_TICK: usize = 5000;
/// Heartbeats wait while a tick's decisions are logged.
const DECISIONS_PER_TICK: usize = 1000;
const LOOKS_PER_TICK: usize = 50_000;

struct Clock {
    /// Its silence was `earlier` at this time. `None` if it was heard since the last tick.
    since: Option<Duration>,
    earlier: Duration,
    /// The most that the log may say.
    logged: Duration,
    /// How much more silence is worth logging.
    step: Duration,
    expiring: bool,
}

impl Clock {
    fn silence(&self, now: Duration) -> Duration {
        self.earlier + self.since.map_or(Duration::ZERO, |since| now - since)
    }

    /// A live client is heard every third of its timeout.
    fn step(&self, timeout: Duration) -> Duration {
        self.step.min(timeout / 2)
    }

    /// When it must be looked at again, unless it is heard. Being heard never makes that sooner.
    fn due(&self, now: Duration, timeout: Duration) -> Duration {
        now + timeout.min(self.logged + self.step(timeout)).saturating_sub(self.silence(now))
    }
}

/// What came of hearing from a session.
pub(crate) enum Heard {
    Alive,
    /// The log has silence of its, which must be cleared before it is answered.
    Logged,
    Expiring,
}

/// A session whose time has just run out, for the log.
pub(crate) struct Expired {
    pub id: SessionId,
    pub address: Option<IpAddr>,
    pub timeout: Duration,
    pub is_lease: bool,
}

#[derive(Default)]
pub(crate) struct Tick {
    pub decisions: Vec<Command>,
    pub expired: Vec<Expired>,
    /// It left some for later.
    pub is_behind: bool,
}

#[derive(Default)]
pub(crate) struct ClockTable {
    pub term: u64,
    /// The time that has counted as silence in this term.
    now: Duration,
    clocks: HashMap<SessionId, Clock>,
    /// One for each clock.
    due: BinaryHeap<Reverse<(Duration, SessionId)>>,
    heard: Vec<SessionId>,
    newest: u64,
}

impl ClockTable {
    pub fn new(term: u64) -> Self {
        Self { term, ..Self::default() }
    }

    /// Starts the clocks of some of the sessions that have none, and says whether more are left. `step` is how soon
    /// their silence is first logged.
    pub fn start_clocks(&mut self, state: &State, step: Duration) -> bool {
        let mut sessions = state.sessions_after(SessionId(self.newest));
        for (id, &Session { silence, timeout, .. }) in sessions.by_ref().take(LOOKS_PER_TICK) {
            let clock =
                Clock { since: Some(self.now), earlier: silence, logged: silence, step, expiring: false };
            self.due.push(Reverse((clock.due(self.now, timeout), id)));
            self.clocks.insert(id, clock);
            self.newest = id.0;
        }
        sessions.next().is_some()
    }

    /// A session with no clock yet gets one at the next tick.
    pub fn hear(&mut self, id: SessionId) -> Heard {
        match self.clocks.get_mut(&id) {
            None => Heard::Alive,
            Some(clock) if clock.expiring => Heard::Expiring,
            Some(clock) => {
                self.heard.extend(clock.since.take().map(|_| id));
                clock.earlier = Duration::ZERO;
                clock.step = Duration::MAX;
                if clock.logged.is_zero() { Heard::Alive } else { Heard::Logged }
            }
        }
    }

    pub fn cleared(&mut self, id: SessionId) {
        self.clocks.entry(id).and_modify(|clock| clock.logged = Duration::ZERO);
    }

    pub fn tick(&mut self, state: &State, elapsed: Duration) -> Tick {
        self.now += elapsed;
        let now = self.now;
        for id in std::mem::take(&mut self.heard) {
            self.clocks.entry(id).and_modify(|clock| clock.since = Some(now));
        }
        let mut tick = Tick::default();
        let mut looked_at = Vec::new();
        let mut looks = 0;
        let mut removals = 0;
        while let Some(&Reverse((due, id))) = self.due.peek()
            && due <= now
        {
            tick.is_behind = looks == LOOKS_PER_TICK
                || tick.decisions.len() == DECISIONS_PER_TICK
                || removals >= REMOVALS_PER_TICK;
            if tick.is_behind {
                break;
            }
            looks += 1;
            self.due.pop();
            let Some((&Session { timeout, address, password, .. }, clock)) =
                state.session(id).zip(self.clocks.get_mut(&id))
            else {
                self.clocks.remove(&id);
                continue;
            };
            let silence = clock.silence(now);
            if silence >= timeout {
                if !std::mem::replace(&mut clock.expiring, true) {
                    tick.expired.push(Expired { id, address, timeout, is_lease: password.is_for_lease() });
                }
                removals += state.resource_count(id);
                tick.decisions.push(Command::ExpireSession(id));
            } else if silence >= clock.logged + clock.step(timeout) {
                clock.step = clock.step(timeout) * 2;
                clock.logged = silence;
                tick.decisions.push(Command::NoteSilence(id, silence));
            }
            looked_at.push(Reverse((clock.due(now, timeout), id)));
        }
        self.due.extend(looked_at);
        tick.is_behind |= self.start_clocks(state, Duration::MAX);
        tick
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
            for command in table.tick(&state, timeout).decisions {
                apply(&mut state, command);
            }
            state.sessions().len()
        });
        assert_eq!(sessions_left, [4, 1, 0]);
    }
}
