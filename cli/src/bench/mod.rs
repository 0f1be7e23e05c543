//! `latchd bench`: the same workloads over gRPC or ZooKeeper's protocol.
//!
//! A workload opens sessions and builds tasks, each of which repeats one step, and `Run::measure`
//! times them. To add one, write such a function and give it a line in `Workload`.

mod fanout;
mod grpc;
mod locks;
mod pipelined;
mod run;
mod session;
mod zookeeper;

use std::num::NonZero;
use std::thread;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use serde_json::json;
use tokio::runtime;

use self::run::{Measured, Run};
use self::session::Session;
use crate::connection::Connection;
use crate::output::Output;

/// Measure a latchd cluster, or a ZooKeeper ensemble
///
/// Sessions go round the servers in order, so name the leader first.
#[derive(Args)]
pub struct Bench {
    #[arg(long, default_value = "grpc")]
    protocol: Protocol,
    /// How long each workload runs before it is counted
    #[arg(long, default_value = "2s", value_name = "TIME")]
    warm: humantime::Duration,
    /// How long each workload is counted
    #[arg(long, default_value = "8s", value_name = "TIME")]
    duration: humantime::Duration,
    /// Threads that drive the load [default: half the cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    #[arg(required = true, value_name = "WORKLOAD")]
    workloads: Vec<Workload>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Protocol {
    Grpc,
    Zookeeper,
}

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
    /// Acquire and release: 1 task, 1 session, 1 lock
    LockSolo,
    /// 64 tasks, 8 sessions, 64 locks
    LockSpread,
    /// 64 tasks, 64 sessions, 1 lock
    LockHot,
    /// 1,000 tasks, 8 sessions, 1 lock
    LockHerd,
    /// 6 sessions, each in bursts of 200 writes of 100 bytes
    Write,
    /// The same, with reads
    Read,
    /// A publish, until 500 subscriber sessions have the value
    Fanout,
}

impl Workload {
    async fn measure<S: Session>(self, run: &mut Run<'_, S>) -> Result<Measured> {
        match self {
            Self::LockSolo => locks::measure(run, locks::Shape { tasks: 1, sessions: 1, locks: 1 }).await,
            Self::LockSpread => locks::measure(run, locks::Shape { tasks: 64, sessions: 8, locks: 64 }).await,
            Self::LockHot => locks::measure(run, locks::Shape { tasks: 64, sessions: 64, locks: 1 }).await,
            Self::LockHerd => locks::measure(run, locks::Shape { tasks: 1000, sessions: 8, locks: 1 }).await,
            Self::Write => pipelined::measure(run, pipelined::Request::Write).await,
            Self::Read => pipelined::measure(run, pipelined::Request::Read).await,
            Self::Fanout => fanout::measure(run).await,
        }
    }
}

impl Bench {
    pub fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let half_the_cores = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let mut runtime = match self.threads.map_or(half_the_cores, NonZero::get) {
            1 => runtime::Builder::new_current_thread(),
            threads => {
                let mut builder = runtime::Builder::new_multi_thread();
                builder.worker_threads(threads);
                builder
            }
        };
        runtime.enable_all().build()?.block_on(async {
            match self.protocol {
                Protocol::Grpc => self.run_all::<latchd_client::Client>(connection, output).await,
                Protocol::Zookeeper => self.run_all::<zookeeper_client::Client>(connection, output).await,
            }
        })
    }

    async fn run_all<S: Session>(&self, connection: &Connection, output: &Output) -> Result<()> {
        for workload in &self.workloads {
            let name = workload.to_possible_value().unwrap_or_default().get_name().to_owned();
            let mut run = Run::<S>::new(connection, *self.warm, *self.duration);
            let measured = workload.measure(&mut run).await;
            let cleaned = run.clean_up().await;
            let Measured { per_s, p50_ms, p99_ms } = measured.with_context(|| format!("{name} failed"))?;
            output.line(
                format!("{name:<12} {per_s:>9.0}/s   p50 {p50_ms:>8.3} ms   p99 {p99_ms:>8.3} ms"),
                json!({ "workload": name, "per_s": per_s, "p50_ms": p50_ms, "p99_ms": p99_ms }),
            )?;
            cleaned.context("cannot remove the workload's nodes")?;
        }
        Ok(())
    }
}
