//! Runs that go on for as long as `LATCHD_SOAK` says. `tests/soak` starts them.

mod churn;
mod client;
mod faults;
mod lab;
mod round;

use std::env;
use std::time::Duration;

fn duration() -> Duration {
    env::var("LATCHD_SOAK").map_or(Duration::from_secs(30), |time| humantime::parse_duration(&time).unwrap())
}
