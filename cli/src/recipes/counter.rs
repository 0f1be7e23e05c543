//! `latchd counter` and `latchd ids`

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use latchd_client::{Client, Op};
use serde_json::json;

use crate::io::output::Output;
use crate::options::connection::{Access, Connection};
use crate::options::flags::{Guarded, NewAcl, Optional};

#[derive(Subcommand)]
pub enum Command {
    /// Print the value
    Get { path: String },
    /// Add to it, and print the new value
    Add {
        path: String,
        #[arg(default_value_t = 1, allow_negative_numbers = true)]
        delta: i64,
        #[command(flatten)]
        guarded: Guarded,
        #[command(flatten)]
        acl: NewAcl,
    },
    /// Set it
    Set {
        path: String,
        #[arg(allow_negative_numbers = true)]
        value: i64,
        /// Only if this is the present value
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        if_value: Option<i64>,
        #[command(flatten)]
        guarded: Guarded,
        #[command(flatten)]
        acl: NewAcl,
    },
    /// Print the value, then each new one
    Watch { path: String },
}

impl Command {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let access =
            if matches!(self, Self::Get { .. } | Self::Watch { .. }) { Access::Read } else { Access::Write };
        connection.run(access, async |client| self.call(client, output).await).await
    }

    async fn call(self, client: &Client, output: &Output) -> Result<()> {
        let print = |value: i64| output.line(value, json!({ "value": value.to_string() }));
        match self {
            Self::Get { path } => print(client.counter(path).get().await?),
            Self::Add { path, delta, guarded, acl } => {
                print(client.counter(path).acl(acl.get()).add(delta).given(guarded.fence, Op::fence).await?)
            }
            Self::Set { path, value, if_value, guarded, acl } => {
                let counter = client.counter(&path).acl(acl.get());
                let set = if_value
                    .map_or_else(|| counter.set(value), |expected| counter.compare_and_set(expected, value));
                let before = set.given(guarded.fence, Op::fence).await?.before;
                ensure!(
                    if_value.is_none_or(|expected| expected == before),
                    "{path} is {before}, and was left so"
                );
                print(value)
            }
            Self::Watch { path } => {
                let mut values = client.counter(path).watch().await?;
                loop {
                    print(values.next().await?)?;
                }
            }
        }
    }
}

/// Print unique, rising ids, one a line
#[derive(Args)]
pub struct Ids {
    path: String,
    #[arg(default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    count: u32,
}

impl Ids {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let print = async |client: &Client| {
            let block = client.reserve_ids(self.path, self.count).await?;
            output.lines(
                block.clone(),
                json!({ "first": block.start().to_string(), "last": block.end().to_string() }),
            )
        };
        connection.run(Access::Write, print).await
    }
}
