//! Traffic counts for the four-letter words.

use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub replies: u64,
    pub events: u64,
    fastest: Option<Duration>,
    slowest: Duration,
    total: Duration,
}

impl Tally {
    pub fn note_reply(&mut self, took: Duration) {
        self.add(&Self { replies: 1, events: 0, fastest: Some(took), slowest: took, total: took });
    }

    pub fn add(&mut self, other: &Self) {
        self.replies += other.replies;
        self.events += other.events;
        self.fastest = self.fastest.into_iter().chain(other.fastest).min();
        self.slowest = self.slowest.max(other.slowest);
        self.total += other.total;
    }

    pub fn sent(&self) -> u64 {
        self.replies + self.events
    }

    /// The least, mean and greatest latency in milliseconds.
    pub fn latency_ms(&self) -> (u128, f64, u128) {
        let mean = self.total.as_secs_f64() * 1e3 / self.replies.max(1) as f64;
        (self.fastest.unwrap_or_default().as_millis(), mean, self.slowest.as_millis())
    }
}
