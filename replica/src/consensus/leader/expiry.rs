//! Session expiry. Silence counts only while this member leads and has a quorum.
//!
//! A new leader starts each clock again, from the silence that earlier leaders logged. Logged silence
//! is cleared through the log before the session's next heartbeat is answered.

use std::time::Duration;

use latchd_core::{Command, SessionId};
use tokio::time::{Instant, sleep};

use crate::consensus::confirm::Witness;
use crate::member::{ClockTable, Expired, Heard, Member};
use crate::peer::Round;
use crate::state_machine::Logged;

const TICK: Duration = Duration::from_millis(100);
/// While a tick leaves work for the next.
const CATCH_UP_TICK: Duration = Duration::from_millis(10);
/// A longer gap between ticks means that this process stood still, and could hear nobody.
const LONGEST_TICK: Duration = Duration::from_millis(500);

/// Silence that a leader inherits is logged this soon, and then in steps that double. So however
/// often leaders change, a third or more of each term that is longer than this counts.
const FIRST_STEP: Duration = Duration::from_millis(200);

impl Member {
    /// A later leader is elected, and starts its clocks, only after the round has begun.
    pub async fn lead_round(&self, heard: Vec<SessionId>, witness: Option<Witness>) -> Option<Round> {
        let (clocks_term, expiring) =
            if heard.is_empty() { (None, Vec::new()) } else { self.hear(heard).await? };
        let (term, index) = self.confirm_with(witness).await?;
        clocks_term.is_none_or(|clocks_term| clocks_term == term).then_some(Round { term, index, expiring })
    }

    /// Resets the sessions' clocks. It gives the term that those belong to, and the sessions past saving.
    async fn hear(&self, sessions: Vec<SessionId>) -> Option<(Option<u64>, Vec<SessionId>)> {
        let table = &mut *self.clocks.0.lock().await;
        let mut expiring = Vec::new();
        let mut to_clear = Vec::new();
        for id in sessions {
            match table.hear(id) {
                Heard::Alive => {}
                Heard::Logged => to_clear.push(id),
                Heard::Expiring => expiring.push(id),
            }
        }
        self.commit(
            table.term,
            to_clear.iter().map(|id| Logged::of(&Command::NoteSilence(*id, Duration::ZERO))),
        )
        .await?;
        to_clear.into_iter().for_each(|id| table.cleared(id));
        Some((Some(table.term), expiring))
    }
}

pub(super) async fn run(member: &Member, term: u64) {
    start_clocks(member, term).await;
    let mut last = Instant::now();
    let mut pause = TICK;
    loop {
        sleep(std::mem::replace(&mut pause, TICK)).await;
        let idle = member.local.copy().await.state.sessions().len() == 0;
        let counts = !idle && member.confirm().await.is_some_and(|(confirmed, _)| confirmed == term);
        let state = member.local.copy().await.state;
        let mut table = member.clocks.0.lock().await;
        let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed().min(LONGEST_TICK);
        if counts {
            let tick = table.tick(&state, elapsed);
            drop(state);
            pause = if tick.is_behind { CATCH_UP_TICK } else { TICK };
            if !tick.expired.is_empty() {
                // Writing a line may block.
                member.serving.spawn(report(tick.expired));
            }
            // An expiry that fails here is due again at the next tick.
            let index = member.commit(term, tick.decisions.iter().map(Logged::of)).await;
            drop(table);
            member.local.wait_applied(index.unwrap_or(0)).await;
        } else if state.sessions().len() == 0 {
            *table = ClockTable::new(term);
        }
    }
}

async fn start_clocks(member: &Member, term: u64) {
    let state = member.local.copy().await.state;
    let mut table = member.clocks.0.lock().await;
    let mut fresh = ClockTable::new(term);
    while fresh.start_clocks(&state, FIRST_STEP) {
        sleep(Duration::from_millis(1)).await;
    }
    *table = fresh;
}

async fn report(expired: Vec<Expired>) {
    for Expired { id, address, timeout, is_lease } in expired {
        let from = address.map(tracing::field::display);
        if is_lease {
            // Many callers let their leases run out on purpose.
            metrics::counter!("latchd_lease_expiries_total").increment(1);
            tracing::debug!(session = %id, from, length = ?timeout, "a lease ran out");
        } else {
            metrics::counter!("latchd_session_expiries_total").increment(1);
            let reason = "its client was silent";
            tracing::info!(session = %id, from, reason, ?timeout, "a session expired");
        }
        tokio::task::consume_budget().await;
    }
}
