//! Waiting for a condition, with a deadline that only a hang reaches.

use std::panic::Location;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(10);

/// Awaits something that must not hang.
#[track_caller]
pub fn soon<F: IntoFuture>(work: F) -> impl Future<Output = F::Output> {
    let caller = Location::caller();
    async move {
        let done = tokio::time::timeout(DEADLINE, work).await;
        done.unwrap_or_else(|_| panic!("still waiting after {DEADLINE:?}, at {caller}"))
    }
}

/// Asks again and again, until there is an answer.
#[track_caller]
pub fn eventually<T>(mut ask: impl AsyncFnMut() -> Option<T>) -> impl Future<Output = T> {
    soon(async move {
        loop {
            match ask().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(POLL).await,
            }
        }
    })
}

/// Waits for a condition to hold.
#[track_caller]
pub fn until(mut holds: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    eventually(async move || holds().await.then_some(()))
}
