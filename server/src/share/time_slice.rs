//! Ends the turn of a connection that always has another request.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::demand::{YIELD, Yield};
use super::scheduler::Scheduler;

const LENGTH: Duration = Duration::from_millis(1);
/// While many tasks wait for their turn.
const CROWDED_LENGTH: Duration = Duration::from_micros(100);

/// It goes by time, since one request can cost a thousand times another.
pub(crate) struct TimeSlice {
    scheduler: Arc<Scheduler>,
    used: Duration,
    counted_until: Instant,
}

impl TimeSlice {
    pub(super) fn new(scheduler: Arc<Scheduler>) -> Self {
        Self { scheduler, used: Duration::ZERO, counted_until: Instant::now() }
    }

    /// Comes after a wait for input, which is not counted.
    pub fn resume(&mut self) {
        self.counted_until = Instant::now();
    }

    /// Comes between requests.
    pub async fn share(&mut self) {
        let now = Instant::now();
        self.used += now - std::mem::replace(&mut self.counted_until, now);
        if self.used >= LENGTH || (self.used >= CROWDED_LENGTH && self.scheduler.is_crowded()) {
            self.end(Yield::OutOfTime).await;
        }
    }

    /// For a task that has much more to do.
    pub async fn yield_now(&mut self) {
        self.end(Yield::Busy).await;
    }

    async fn end(&mut self, why: Yield) {
        YIELD.set(Some(why));
        tokio::task::yield_now().await;
        self.used = Duration::ZERO;
        self.resume();
    }
}
