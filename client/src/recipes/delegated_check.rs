//! A check whose function runs elsewhere, such as in another language's thread or event loop.

use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use crate::Check;

/// The latest run's number, and where its result goes.
type Latest = (u64, Option<oneshot::Sender<Result<(), String>>>);

/// The runs of a check from [`Check::delegated`]. One that is not finished in time has failed.
#[derive(Clone, Debug)]
pub struct CheckRuns {
    due: watch::Receiver<u64>,
    latest: Arc<Mutex<Latest>>,
}

impl Check {
    /// A check that is carried out by whoever has the runs.
    pub fn delegated() -> (Self, CheckRuns) {
        let (announce, due) = watch::channel(0);
        let runs = CheckRuns { due, latest: Arc::default() };
        let latest = runs.latest.clone();
        let check = Self::new(move || {
            let (finish, finished) = oneshot::channel();
            let mut latest = latest.lock();
            *latest = (latest.0 + 1, Some(finish));
            announce.send_replace(latest.0);
            finished.map(|result| result.unwrap_or_else(|dropped| Err(dropped.to_string())))
        });
        (check, runs)
    }
}

impl CheckRuns {
    /// Waits for a run after that one, and gives its number. Begin with 0. `None` once the registration has
    /// ended.
    pub async fn after(mut self, last: u64) -> Option<u64> {
        self.due.wait_for(|number| *number > last).await.ok().map(|number| *number)
    }

    /// Ends a run, with the reason if it has failed. It does nothing once that run has timed out.
    pub fn finish(&self, number: u64, failure: Option<String>) {
        let mut latest = self.latest.lock();
        if latest.0 == number
            && let Some(finish) = latest.1.take()
        {
            drop(finish.send(failure.map_or(Ok(()), Err)));
        }
    }
}
