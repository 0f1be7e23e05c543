//! Session expiry. Silence counts only while this member leads and has a quorum.
//!
//! A new leader starts each clock again, from the silence that earlier leaders logged. Logged silence
//! is cleared through the log before the session's next heartbeat is answered.

use std::time::Duration;

use foldhash::HashMap;
use latchd_core::{Command, SessionId};
use tokio::time::{Instant, sleep};

use crate::member::{Clock, ClockTable, Member};
use crate::peer::Round;
use crate::state_machine::Logged;

const TICK: Duration = Duration::from_millis(100);
/// A longer gap between ticks means that this process stood still, and could hear nobody.
const LONGEST_TICK: Duration = Duration::from_millis(500);

/// Silence that a leader inherits is logged this soon, and then in steps that double. So however
/// often leaders change, a third or more of each term that is longer than this counts.
const FIRST_STEP: Duration = Duration::from_millis(200);

impl Member {
    /// The clocks are reset before the quorum is asked, so any later leader starts its own after that.
    pub async fn lead_round(&self, heard: Vec<SessionId>) -> Option<Round> {
        let (clocks_term, expiring) =
            if heard.is_empty() { (None, Vec::new()) } else { self.hear(heard).await? };
        let (term, index) = self.confirm().await?;
        clocks_term.is_none_or(|clocks_term| clocks_term == term).then_some(Round { term, index, expiring })
    }

    /// Resets the sessions' clocks. It gives the term that those belong to, and the sessions past saving.
    async fn hear(&self, sessions: Vec<SessionId>) -> Option<(Option<u64>, Vec<SessionId>)> {
        let table = &mut *self.clocks.0.lock().await;
        let mut expiring = Vec::new();
        let mut to_clear = Vec::new();
        for id in sessions {
            // A session with no clock yet gets one at the next tick.
            match table.clocks.get_mut(&id) {
                Some(clock) if clock.expiring => expiring.push(id),
                Some(clock) => {
                    clock.silence = Duration::ZERO;
                    clock.heard = true;
                    clock.step = Duration::MAX;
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
        Some((Some(table.term), expiring))
    }
}

pub(super) async fn run(member: &Member, term: u64) {
    let current = || member.local.read(|view| view.state().clone());
    let clocks = current().sessions().map(|(id, session)| (id, Clock::new(session, FIRST_STEP))).collect();
    *member.clocks.0.lock().await = ClockTable { term, clocks };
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
