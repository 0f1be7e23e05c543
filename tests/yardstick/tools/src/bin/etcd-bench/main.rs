//! The lock, write and read workloads of `latchd bench`, from its own source files, on etcd.

mod etcd;
#[path = "../../../../../../cli/src/bench/locks.rs"]
mod locks;
#[path = "../../../../../../cli/src/bench/pipelined.rs"]
mod pipelined;
#[expect(dead_code, reason = "other workloads use the rest")]
#[path = "../../../../../../cli/src/bench/run.rs"]
mod run;
#[expect(dead_code, reason = "other workloads use the rest")]
#[path = "../../../../../../cli/src/bench/session.rs"]
mod session;
#[path = "../../../../../../cli/src/process/threads.rs"]
mod threads;

use anyhow::{Context, Result, bail};
use clap::Parser;

use self::etcd::Etcd;
use self::locks::Shape;
use self::options::connection::Connection;
use self::pipelined::Request;
use self::run::{Measured, Options, Run};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Stands where the shared files look for the command line's flags.
mod options {
    pub mod connection {
        #[derive(clap::Args)]
        pub struct Connection {
            /// The members, with the leader first
            #[arg(long, value_name = "HOST:PORT,...")]
            pub server: String,
        }
    }
}

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    options: Options,
    #[arg(required = true, value_name = "WORKLOAD")]
    workloads: Vec<String>,
}

async fn measure(run: &mut Run<'_, Etcd>, workload: &str) -> Result<Measured> {
    match workload {
        "lock-solo" => locks::measure(run, Shape::Solo).await,
        "lock-spread" => locks::measure(run, Shape::Spread).await,
        "lock-hot" => locks::measure(run, Shape::Hot).await,
        "lock-herd" => locks::measure(run, Shape::Herd).await,
        "write" => pipelined::measure(run, Request::Write).await,
        "read" => pipelined::measure(run, Request::Read).await,
        _ => bail!("etcd has no such workload"),
    }
}

fn main() -> Result<()> {
    let Args { connection, options, workloads } = Args::parse();
    threads::runtime(options.threads)?.block_on(async {
        for name in &workloads {
            let measured = Run::once(&connection, &options, async |run| measure(run, name).await).await;
            println!("{}", measured.with_context(|| format!("{name} failed"))?.json(name));
        }
        Ok(())
    })
}
