//! Request counts and latencies.
//!
//! The `metrics` recorder keeps every sample of a histogram until it is drained, which is too
//! dear for each request. These are counted straight into their buckets.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use latchd_core::Error;
use parking_lot::Mutex;

/// The upper bounds of every histogram of times.
pub(crate) const SECONDS_BUCKETS: [f64; 16] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0, 300.0];

/// Counts an error that a caller is about to get, if a limit caused it.
pub(crate) fn note_limit(error: &Error) {
    let limit = match error {
        Error::TooLarge(_) => "size",
        Error::BadPath(_) => "path",
        Error::Limit(_) => "count",
        Error::DiskFull => "disk",
        Error::Overloaded => "in_flight",
        _ => return,
    };
    metrics::counter!("latchd_limit_refusals_total", "limit" => limit).increment(1);
}

/// The counts of one method. Get it once and keep it.
#[derive(Default)]
pub struct MethodMetrics {
    /// The last has no upper bound.
    buckets: [AtomicU64; SECONDS_BUCKETS.len() + 1],
    micros: AtomicU64,
}

impl MethodMetrics {
    /// Counts a request that was answered this long after it arrived.
    pub fn record(&self, took: Duration) {
        let seconds = took.as_secs_f64();
        let bucket = SECONDS_BUCKETS.iter().take_while(|bound| seconds > **bound).count();
        self.buckets[bucket].fetch_add(1, Relaxed);
        self.micros.fetch_add((seconds * 1e6).round() as u64, Relaxed);
    }
}

#[derive(Default)]
pub struct RequestMetrics(Mutex<BTreeMap<(&'static str, &'static str), Arc<MethodMetrics>>>);

impl RequestMetrics {
    pub fn method(&self, protocol: &'static str, method: &'static str) -> Arc<MethodMetrics> {
        self.0.lock().entry((protocol, method)).or_default().clone()
    }

    /// How many requests of all methods fell in each bucket.
    pub(crate) fn totals(&self) -> [u64; SECONDS_BUCKETS.len() + 1] {
        let methods = self.0.lock();
        std::array::from_fn(|bucket| {
            methods.values().map(|method| method.buckets[bucket].load(Relaxed)).sum()
        })
    }
}

/// Prometheus's text format. A method has a histogram once it has been called.
impl fmt::Display for RequestMetrics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const TIMES: &str = "latchd_request_duration_seconds";
        let mut times =
            format!("# HELP {TIMES} Time from a request to its reply.\n# TYPE {TIMES} histogram\n");
        writeln!(
            out,
            "# HELP latchd_requests_total Requests answered.\n# TYPE latchd_requests_total counter"
        )?;
        for ((protocol, method), metrics) in self.0.lock().iter() {
            let labels = format!("door=\"{protocol}\",method=\"{method}\"");
            let counts = metrics.buckets.each_ref().map(|count| count.load(Relaxed));
            let total: u64 = counts.iter().sum();
            writeln!(out, "latchd_requests_total{{{labels}}} {total}")?;
            if total == 0 {
                continue;
            }
            let mut so_far = 0;
            for (bound, count) in SECONDS_BUCKETS.iter().zip(counts) {
                so_far += count;
                writeln!(times, "{TIMES}_bucket{{{labels},le=\"{bound}\"}} {so_far}")?;
            }
            writeln!(times, "{TIMES}_bucket{{{labels},le=\"+Inf\"}} {total}")?;
            writeln!(times, "{TIMES}_sum{{{labels}}} {}", metrics.micros.load(Relaxed) as f64 / 1e6)?;
            writeln!(times, "{TIMES}_count{{{labels}}} {total}")?;
        }
        out.write_str(&times)
    }
}
