//! `latchd bench`: the same workloads over gRPC or ZooKeeper's protocol.
//!
//! A workload opens sessions and builds tasks, each of which repeats one step, and `Run::measure`
//! times them. To add one, write such a function and give it a line in `Workload`.
//!
//! tests/yardstick builds `run`, `session`, `locks` and `pipelined` into its client for etcd.

mod acknowledged;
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

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use self::run::{Measured, Options, Run};
use self::workload::Workload;
use crate::io::output::Output;
use crate::options::connection::Connection;

/// Measure a latchd cluster, or a ZooKeeper ensemble
///
/// Sessions go round the servers in order, so name the leader first.
#[derive(Args)]
pub struct Bench {
    #[arg(long, default_value = "grpc")]
    protocol: Protocol,
    #[command(flatten)]
    options: Options,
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
        let Self { protocol, options, workloads } = self;
        crate::process::threads::runtime(options.threads)?.block_on(async {
            for workload in workloads {
                let name = workload.name();
                let measured = match protocol {
                    Protocol::Grpc => {
                        Run::once(connection, &options, async |run| workload.over_grpc(run).await).await
                    }
                    Protocol::Zookeeper => {
                        Run::<zookeeper_client::Client>::once(connection, &options, async |run| {
                            workload.over_any_protocol(run).await
                        })
                        .await
                    }
                }
                .with_context(|| format!("{name} failed"))?;
                let Measured { per_s, p50_ms, p99_ms } = measured;
                output.line(
                    format!("{name:<15} {per_s:>9.0}/s   p50 {p50_ms:>8.3} ms   p99 {p99_ms:>8.3} ms"),
                    measured.json(&name),
                )?;
            }
            Ok(())
        })
    }
}
