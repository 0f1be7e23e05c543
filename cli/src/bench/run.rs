//! One run of one workload: its sessions, its nodes and its timing.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, anyhow, ensure};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use hdrhistogram::Histogram;
use tokio::task::JoinSet;

use super::session::{Reply, Session};
use crate::connection::Connection;

const CONNECTS_AT_ONCE: usize = 32;
/// A step that is still going this long after the end has hung.
const LAST_STEP_TIMEOUT: Duration = Duration::from_secs(60);

/// One of the concurrent loops of a workload.
pub trait Task: Send + 'static {
    /// How many counted operations one step is.
    const OPERATIONS: usize = 1;

    fn step(&mut self) -> impl Reply<()>;
}

/// Operations a second, and how long a step takes.
pub struct Measured {
    pub per_s: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

pub struct Run<'a, S> {
    connection: &'a Connection,
    warm: Duration,
    duration: Duration,
    sessions: Vec<S>,
    /// The workload's nodes go below this, which no other run uses.
    pub root: String,
}

impl<'a, S: Session> Run<'a, S> {
    pub fn new(connection: &'a Connection, warm: Duration, duration: Duration) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            connection,
            warm,
            duration,
            sessions: Vec::new(),
            root: format!("/bench-{:x}", now.as_micros()),
        }
    }

    /// Opens sessions that go round the hosts in order.
    pub async fn open(&mut self, count: usize) -> Result<Vec<S>> {
        let hosts = self.connection.server.split(',').map(str::trim).cycle().take(count);
        let opening = stream::iter(hosts).map(|host| S::open(self.connection, host));
        let sessions: Vec<S> = opening.buffered(CONNECTS_AT_ONCE).try_collect().await?;
        self.sessions.extend(sessions.iter().cloned());
        Ok(sessions)
    }

    /// Runs the tasks side by side, and counts the steps that end within the counted time.
    pub async fn measure<T: Task>(&self, tasks: impl IntoIterator<Item = T>) -> Result<Measured> {
        let from = Instant::now() + self.warm;
        let counted = from..from + self.duration;
        let microseconds = Arc::new(Mutex::new(Histogram::<u64>::new(3)?));
        let mut running = JoinSet::new();
        for mut task in tasks {
            let (counted, microseconds) = (counted.clone(), microseconds.clone());
            running.spawn(async move {
                let mut start = Instant::now();
                while start < counted.end {
                    task.step().await?;
                    let end = Instant::now();
                    if counted.contains(&end) {
                        let mut times = microseconds.lock().unwrap_or_else(PoisonError::into_inner);
                        times.record((end - start).as_micros() as u64)?;
                    }
                    start = end;
                }
                anyhow::Ok(())
            });
        }
        let deadline = (counted.end + LAST_STEP_TIMEOUT).into();
        let hung = |_| anyhow!("a step had not ended {LAST_STEP_TIMEOUT:?} after the run");
        while let Some(ended) = tokio::time::timeout_at(deadline, running.join_next()).await.map_err(hung)? {
            ended??;
        }

        let times = microseconds.lock().unwrap_or_else(PoisonError::into_inner);
        ensure!(!times.is_empty(), "no step ended within --duration");
        let milliseconds = |quantile| times.value_at_quantile(quantile) as f64 / 1e3;
        let per_s = (times.len() * T::OPERATIONS as u64) as f64 / self.duration.as_secs_f64();
        Ok(Measured {
            per_s: (per_s * 10.0).round() / 10.0,
            p50_ms: milliseconds(0.5),
            p99_ms: milliseconds(0.99),
        })
    }

    pub async fn clean_up(self) -> Result<()> {
        if let Some(session) = self.sessions.first() {
            session.delete_all(&self.root).await?;
        }
        try_join_all(self.sessions.into_iter().map(S::close)).await.map(drop)
    }
}
