//! One run of one workload: its sessions, its nodes and its timing.

use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, anyhow};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use hdrhistogram::Histogram;
use tokio::task::JoinSet;

use super::session::{Reply, Session};
use crate::connection::Connection;

const CONNECTS_AT_ONCE: usize = 32;
const REQUESTS_AT_ONCE: usize = 1000;
/// A step that is still going this long after the end has hung.
const LAST_STEP_TIMEOUT: Duration = Duration::from_secs(60);

/// One of the concurrent loops of a workload.
pub trait Task: Send + 'static {
    /// How many counted operations one step is.
    fn operations(&self) -> u64 {
        1
    }

    fn step(&mut self) -> impl Reply<()>;
}

struct Repeated<T, F>(T, fn(T) -> F);

impl<T: Clone + Send + 'static, F: Reply<()> + 'static> Task for Repeated<T, F> {
    fn step(&mut self) -> impl Reply<()> {
        (self.1)(self.0.clone())
    }
}

/// Does `count` things to prepare or to clean up, many at a time, and gives their results in order.
pub async fn many<T, E, F: IntoFuture<Output = Result<T, E>>>(
    count: usize,
    mut one: impl FnMut(usize) -> F,
) -> Result<Vec<T>, E> {
    stream::iter(0..count)
        .map(|index| one(index).into_future())
        .buffered(REQUESTS_AT_ONCE)
        .try_collect()
        .await
}

/// Operations a second, and how long a step takes.
pub struct Measured {
    pub per_s: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

pub struct Run<'a, S> {
    pub connection: &'a Connection,
    pub warm: Duration,
    pub duration: Duration,
    size: Option<NonZero<usize>>,
    sessions: Vec<S>,
    /// The workload's nodes go below this, which no other run uses.
    pub root: String,
}

impl<'a, S: Session> Run<'a, S> {
    pub fn new(
        connection: &'a Connection,
        warm: Duration,
        duration: Duration,
        size: Option<NonZero<usize>>,
    ) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            connection,
            warm,
            duration,
            size,
            sessions: Vec::new(),
            root: format!("/bench-{:x}", now.as_micros()),
        }
    }

    pub fn size_or(&self, default: usize) -> usize {
        self.size.map_or(default, NonZero::get)
    }

    /// One session for each of `tasks`, out of 8 in all.
    pub async fn share_sessions(&mut self, tasks: usize) -> Result<Vec<S>> {
        Ok(self.open(tasks.min(8)).await?.into_iter().cycle().take(tasks).collect())
    }

    /// Measures a task for each state, whose step is `step` on a clone of it.
    pub async fn repeat<T, F>(
        &self,
        states: impl IntoIterator<Item = T>,
        step: fn(T) -> F,
    ) -> Result<Measured>
    where
        T: Clone + Send + 'static,
        F: Reply<()> + 'static,
    {
        self.measure(states.into_iter().map(|state| Repeated(state, step))).await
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
        let mut operations = 0;
        for mut task in tasks {
            operations = task.operations();
            let (counted, microseconds) = (counted.clone(), microseconds.clone());
            running.spawn(async move {
                let mut start = Instant::now();
                loop {
                    task.step().await?;
                    let end = Instant::now();
                    let mut times = microseconds.lock().unwrap_or_else(PoisonError::into_inner);
                    // Where a step outlasts the whole run, that one is all there is to report.
                    if counted.contains(&end) || (end >= counted.end && times.is_empty()) {
                        times.record((end - start).as_micros() as u64)?;
                    }
                    if end >= counted.end {
                        return anyhow::Ok(());
                    }
                    start = end;
                }
            });
        }
        let deadline = (counted.end + LAST_STEP_TIMEOUT).into();
        let hung = |_| anyhow!("a step had not ended {LAST_STEP_TIMEOUT:?} after the run");
        while let Some(ended) = tokio::time::timeout_at(deadline, running.join_next()).await.map_err(hung)? {
            ended??;
        }

        let times = microseconds.lock().unwrap_or_else(PoisonError::into_inner);
        let milliseconds = |quantile| times.value_at_quantile(quantile) as f64 / 1e3;
        let lone_step = if times.len() == 1 { milliseconds(0.0) / 1e3 } else { 0.0 };
        let seconds = self.duration.as_secs_f64().max(lone_step);
        let per_s = (times.len() * operations) as f64 / seconds;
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
