//! How much a client asks of the serving threads, as its last turns show.

use std::cell::Cell;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A task that ended its turn sooner than this, and by itself, asks little.
pub(super) const SHORT_TURN: Duration = Duration::from_micros(250);
/// No turn counts more, so that one large request does not keep its connection waiting for seconds.
pub(super) const LONG_TURN: Duration = Duration::from_millis(1);
/// A short turn counts this many times less than it took, which puts it ahead of nearly all that are busy.
const SHORT_TURN_DISCOUNT: u32 = 8;
/// More than most short turns count, so that what has begun is finished first.
pub(super) const FIRST_TURN_COST: Duration = Duration::from_micros(12);
/// The least for a task that sends events. One write can wake thousands, and requests must not wait for them all.
pub(super) const EVENT_TURN_COST: Duration = Duration::from_micros(64);

/// A short turn takes one from a client's score, and a long one adds this. One or two may be the machine's doing.
const LONG_TURN_SCORE: u8 = 8;
const HIGHEST_LIGHT_SCORE: u8 = 20;
const HIGHEST_SCORE: u8 = 36;
const TURNS_TO_SEND: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Demand {
    Light,
    Heavy,
}

/// Why a task that has more to do yields.
#[derive(Clone, Copy)]
pub(super) enum Yield {
    OutOfTime,
    /// It is moving many bytes or events.
    Busy,
    BeforeLongTurn,
}

thread_local! {
    /// Of the task that is running.
    pub(super) static YIELD: Cell<Option<Yield>> = const { Cell::new(None) };
}

/// One client's. Two of its tasks may end a turn at once, and then one is not counted.
pub(super) struct Score(AtomicU8);

impl Default for Score {
    /// A new client is heavy, so that a crowd which connects does not delay those that are there.
    fn default() -> Self {
        Self(AtomicU8::new(HIGHEST_SCORE))
    }
}

impl Score {
    pub fn demand(&self) -> Demand {
        if self.0.load(Relaxed) > HIGHEST_LIGHT_SCORE { Demand::Heavy } else { Demand::Light }
    }

    /// The turns that write the events out are heavy too.
    pub fn note_events(&self) {
        self.0.fetch_max(HIGHEST_LIGHT_SCORE + TURNS_TO_SEND, Relaxed);
    }

    /// Gives what the task's next turn counts.
    pub fn note_turn(&self, used: Duration, yielded: Option<Yield>) -> Duration {
        let score = self.0.load(Relaxed);
        let score = match yielded {
            None if used <= SHORT_TURN => {
                self.0.store(score.saturating_sub(1), Relaxed);
                return used / SHORT_TURN_DISCOUNT;
            }
            None | Some(Yield::OutOfTime) => HIGHEST_SCORE.min(score + LONG_TURN_SCORE),
            Some(Yield::Busy | Yield::BeforeLongTurn) => HIGHEST_SCORE,
        };
        self.0.store(score, Relaxed);
        match (self.demand(), yielded) {
            (Demand::Light, _) => FIRST_TURN_COST,
            (Demand::Heavy, Some(Yield::BeforeLongTurn)) => LONG_TURN,
            (Demand::Heavy, _) => used.clamp(SHORT_TURN, LONG_TURN),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In `turns`, `.` is short, `L` is long and `B` is busy.
    fn demand_after(turns: &str) -> Demand {
        let score = Score(AtomicU8::new(0));
        for turn in turns.chars() {
            let used = if turn == 'L' { 10 * LONG_TURN } else { SHORT_TURN / 4 };
            score.note_turn(used, (turn == 'B').then_some(Yield::Busy));
        }
        score.demand()
    }

    #[test]
    fn a_client_is_heavy_while_it_keeps_taking_long_turns_or_moving_much() {
        for light in ["L", "LL", &"L........".repeat(20), &format!("B{}", ".".repeat(16))] {
            assert_eq!(demand_after(light), Demand::Light, "{light}");
        }
        for heavy in ["LLL", &"L....".repeat(20), "B", "B..............."] {
            assert_eq!(demand_after(heavy), Demand::Heavy, "{heavy}");
        }
    }
}
