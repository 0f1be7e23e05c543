//! What the wait loop counts, for each recipe.

use metrics::{Gauge, Histogram, describe_gauge, describe_histogram, gauge, histogram};

pub(super) struct HoldMetrics {
    pub waiters: Gauge,
    pub holders: Gauge,
    pub wait_seconds: Histogram,
    pub hold_seconds: Histogram,
}

impl HoldMetrics {
    pub fn new(recipe: &'static str) -> Self {
        describe_gauge!("latchd_lock_waiters", "gRPC requests on this member that wait for a grant.");
        describe_gauge!("latchd_lock_holders", "Holds whose gRPC call is open on this member.");
        describe_histogram!("latchd_lock_wait_seconds", "From a request until its grant.");
        describe_histogram!("latchd_lock_hold_seconds", "From a grant until its release or loss.");
        Self {
            waiters: gauge!("latchd_lock_waiters", "recipe" => recipe),
            holders: gauge!("latchd_lock_holders", "recipe" => recipe),
            wait_seconds: histogram!("latchd_lock_wait_seconds", "recipe" => recipe),
            hold_seconds: histogram!("latchd_lock_hold_seconds", "recipe" => recipe),
        }
    }
}
