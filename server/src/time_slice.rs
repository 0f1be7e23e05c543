//! Keeps a connection that always has another request from holding a thread that heartbeats need.

use std::time::Duration;

use tokio::time::Instant;

const LENGTH: Duration = Duration::from_millis(1);

/// It goes by time, since one request can cost a thousand times another.
pub(crate) struct TimeSlice {
    used: Duration,
    counted_until: Instant,
}

impl TimeSlice {
    pub fn new() -> Self {
        Self { used: Duration::ZERO, counted_until: Instant::now() }
    }

    /// Comes after a wait for input, which is not counted.
    pub fn resume(&mut self) {
        self.counted_until = Instant::now();
    }

    /// Comes between requests.
    pub async fn share(&mut self) {
        let now = Instant::now();
        self.used += now - std::mem::replace(&mut self.counted_until, now);
        if self.used >= LENGTH {
            tokio::task::yield_now().await;
            *self = Self::new();
        }
    }
}
