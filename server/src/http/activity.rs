//! The last minutes of this member's requests, so that a dashboard has charts from its first moment.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use crate::Context;
use crate::request_metrics::SECONDS_BUCKETS;

const EVERY: Duration = Duration::from_secs(1);
const KEPT: usize = 120;

#[derive(Clone, Serialize)]
pub(super) struct Sample {
    per_second: f64,
    /// In seconds; `None` if there was no request.
    median: Option<f64>,
    p99: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Activity(Mutex<VecDeque<Sample>>);

impl Activity {
    pub async fn sample(self: Arc<Self>, context: Arc<Context>) {
        loop {
            let before = context.requests.totals();
            let since = Instant::now();
            tokio::time::sleep(EVERY).await;
            let counts: Vec<_> =
                context.requests.totals().iter().zip(before).map(|(now, was)| now - was).collect();
            let per_second = counts.iter().sum::<u64>() as f64 / since.elapsed().as_secs_f64();
            let mut samples = self.0.lock();
            if samples.len() == KEPT {
                samples.pop_front();
            }
            samples.push_back(Sample {
                per_second,
                median: quantile(&counts, 0.5),
                p99: quantile(&counts, 0.99),
            });
        }
    }

    /// Oldest first.
    pub(super) fn samples(&self) -> VecDeque<Sample> {
        self.0.lock().clone()
    }
}

/// As Prometheus estimates it: requests are taken to be spread evenly within their bucket.
fn quantile(counts: &[u64], share: f64) -> Option<f64> {
    let total: u64 = counts.iter().sum();
    let mut rank = total as f64 * share;
    let mut lower = 0.0;
    for (count, upper) in counts.iter().map(|count| *count as f64).zip(SECONDS_BUCKETS) {
        if count > 0.0 && rank <= count {
            return Some(lower + (upper - lower) * rank / count);
        }
        rank -= count;
        lower = upper;
    }
    (total > 0).then_some(lower)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_lies_within_its_bucket() {
        let mut counts = [0; SECONDS_BUCKETS.len() + 1];
        assert_eq!(quantile(&counts, 0.5), None);
        counts[0] = 25;
        counts[13] = 50;
        counts[16] = 25;
        assert_eq!(quantile(&counts, 0.5), Some(3.0));
        assert_eq!(quantile(&counts, 0.99), Some(300.0));
    }
}
