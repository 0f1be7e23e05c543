//! `latchd bench`: the same workloads over gRPC or ZooKeeper's protocol.
//!
//! A workload opens sessions and builds tasks, each of which repeats one step, and `Run::measure`
//! times them. To add one, write such a function and give it a line in `Workload`.

mod coordination;
mod crowds;
mod fanout;
mod grpc;
mod locks;
mod pipelined;
mod run;
mod session;
mod sharing;
mod streams;
mod trees;
mod workload;
mod zookeeper;

use std::num::NonZero;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use serde_json::json;

use self::run::{Measured, Run};
use self::session::Session;
use self::workload::Workload;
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
    /// Scales each workload, as its description says
    #[arg(long, value_name = "N")]
    size: Option<NonZero<usize>>,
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

impl Bench {
    pub fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        crate::threads::runtime(self.threads)?.block_on(async {
            for &workload in &self.workloads {
                let name = workload.name();
                let Measured { per_s, p50_ms, p99_ms } = match self.protocol {
                    Protocol::Grpc => self.once(connection, async |run| workload.over_grpc(run).await).await,
                    Protocol::Zookeeper => {
                        self.once::<zookeeper_client::Client>(connection, async |run| {
                            workload.over_any_protocol(run).await
                        })
                        .await
                    }
                }
                .with_context(|| format!("{name} failed"))?;
                output.line(
                    format!("{name:<15} {per_s:>9.0}/s   p50 {p50_ms:>8.3} ms   p99 {p99_ms:>8.3} ms"),
                    json!({ "workload": name, "per_s": per_s, "p50_ms": p50_ms, "p99_ms": p99_ms }),
                )?;
            }
            Ok(())
        })
    }

    async fn once<S: Session>(
        &self,
        connection: &Connection,
        measure: impl AsyncFnOnce(&mut Run<'_, S>) -> Result<Measured>,
    ) -> Result<Measured> {
        let mut run = Run::new(connection, *self.warm, *self.duration, self.size);
        let measured = measure(&mut run).await;
        let cleaned = run.clean_up().await.context("cannot remove the workload's nodes");
        measured.and_then(|measured| cleaned.map(|()| measured))
    }
}
