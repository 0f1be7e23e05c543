//! One run of one workload: its sessions, its nodes and its timing.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use hdrhistogram::Histogram;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::session::{Reply, Session};
use crate::options::connection::Connection;

const CONNECTS_AT_ONCE: usize = 32;
const REQUESTS_AT_ONCE: usize = 1000;
/// A step that is still going this long after the end has hung.
const LAST_STEP_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Options {
    /// How long each workload runs before it is counted
    #[arg(long, default_value = "2s", value_name = "TIME")]
    warm: humantime::Duration,
    /// How long each workload is counted
    #[arg(long, default_value = "8s", value_name = "TIME")]
    duration: humantime::Duration,
    /// Scales each workload, as its description says
    #[arg(long, value_name = "N")]
    size: Option<NonZero<usize>>,
    /// Threads that drive the load [default: half the cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<usize>>,
    /// Append each counted step to this file: its start and end, in microseconds since 1970
    #[arg(long, value_name = "FILE")]
    steps: Option<PathBuf>,
}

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

impl Measured {
    pub fn json(&self, workload: &str) -> Value {
        json!({ "workload": workload, "per_s": self.per_s, "p50_ms": self.p50_ms, "p99_ms": self.p99_ms })
    }
}

/// The counted steps.
struct Tally {
    microseconds: Histogram<u64>,
    steps: Option<BufWriter<File>>,
}

impl Tally {
    fn new(options: &Options) -> Result<Self> {
        let append = |path: &PathBuf| {
            let file = File::options().create(true).append(true).open(path);
            file.map(BufWriter::new).with_context(|| format!("cannot write {}", path.display()))
        };
        Ok(Self { microseconds: Histogram::new(3)?, steps: options.steps.as_ref().map(append).transpose()? })
    }

    /// For a step that has just ended.
    fn record(&mut self, took: Duration) -> Result<()> {
        if let Some(steps) = &mut self.steps {
            let end = SystemTime::UNIX_EPOCH.elapsed()?;
            writeln!(steps, "{} {}", end.saturating_sub(took).as_micros(), end.as_micros())?;
        }
        Ok(self.microseconds.record(took.as_micros() as u64)?)
    }

    fn finish(&mut self, operations_per_step: u64, duration: Duration) -> Result<Measured> {
        self.steps.as_mut().map(Write::flush).transpose()?;
        let times = &self.microseconds;
        let milliseconds = |quantile| times.value_at_quantile(quantile) as f64 / 1e3;
        let lone_step = if times.len() == 1 { milliseconds(0.0) / 1e3 } else { 0.0 };
        let per_s = (times.len() * operations_per_step) as f64 / duration.as_secs_f64().max(lone_step);
        Ok(Measured {
            per_s: (per_s * 10.0).round() / 10.0,
            p50_ms: milliseconds(0.5),
            p99_ms: milliseconds(0.99),
        })
    }
}

pub struct Run<'a, S> {
    pub connection: &'a Connection,
    options: &'a Options,
    sessions: Vec<S>,
    /// The workload's nodes go below this, which no other run uses.
    pub root: String,
}

impl<'a, S: Session> Run<'a, S> {
    /// Runs a workload, and then removes its nodes and closes its sessions.
    pub async fn once(
        connection: &'a Connection,
        options: &'a Options,
        workload: impl AsyncFnOnce(&mut Self) -> Result<Measured>,
    ) -> Result<Measured> {
        // Processes that start together can read the same time.
        let root =
            format!("/bench-{:x}-{:x}", SystemTime::UNIX_EPOCH.elapsed()?.as_micros(), std::process::id());
        let mut run = Self { connection, options, sessions: Vec::new(), root };
        let measured = workload(&mut run).await;
        let cleaned = run.clean_up().await.context("cannot remove the workload's nodes");
        measured.and_then(|measured| cleaned.map(|()| measured))
    }

    pub fn hosts(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a, S> {
        self.connection.server.split(',').map(str::trim)
    }

    pub fn size_or(&self, default: usize) -> usize {
        self.options.size.map_or(default, NonZero::get)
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
        let hosts = self.hosts().cycle().take(count);
        let opening = stream::iter(hosts).map(|host| S::open(self.connection, host));
        let sessions: Vec<S> = opening.buffered(CONNECTS_AT_ONCE).try_collect().await?;
        self.sessions.extend(sessions.iter().cloned());
        Ok(sessions)
    }

    /// Runs the tasks side by side, and counts the steps that end within the counted time.
    pub async fn measure<T: Task>(&self, tasks: impl IntoIterator<Item = T>) -> Result<Measured> {
        let from = Instant::now() + *self.options.warm;
        let counted = from..from + *self.options.duration;
        let tally = Arc::new(Mutex::new(Tally::new(self.options)?));
        let mut running = JoinSet::new();
        let mut operations = 0;
        for mut task in tasks {
            operations = task.operations();
            let counted = counted.clone();
            let tally = tally.clone();
            running.spawn(async move {
                let mut start = Instant::now();
                loop {
                    task.step().await?;
                    let end = Instant::now();
                    let mut tally = tally.lock();
                    // Where a step outlasts the whole run, that one is all there is to report.
                    if counted.contains(&end) || (end >= counted.end && tally.microseconds.is_empty()) {
                        tally.record(end - start)?;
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
        tally.lock().finish(operations, *self.options.duration)
    }

    async fn clean_up(self) -> Result<()> {
        if let Some(session) = self.sessions.first() {
            session.delete_all(&self.root).await?;
        }
        try_join_all(self.sessions.into_iter().map(S::close)).await.map(drop)
    }
}
