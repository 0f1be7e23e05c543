//! Runs that go on for as long as `LATCHD_SOAK` says. `tests/soak` starts them.

mod churn;
mod client;
mod faults;
mod lab;
mod load;
mod round;
mod sessions;

use std::env;
use std::time::Duration;

fn duration() -> Duration {
    env::var("LATCHD_SOAK").map_or(Duration::from_secs(30), |time| humantime::parse_duration(&time).unwrap())
}

/// How many clients or sessions there are, if `tests/soak` was given a number.
fn size_or(usual: usize) -> usize {
    env::var("LATCHD_SOAK_SIZE").map_or(usual, |size| size.parse().unwrap())
}
