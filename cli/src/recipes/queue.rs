//! `latchd queue`

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroU32;

use anyhow::Result;
use clap::{Args, Subcommand};
use latchd_client::proto::ItemCounts;
use latchd_client::{Client, Delivery, Error, Item, Op};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::io::input::Value;
use crate::io::output::{Output, with_bytes};
use crate::options::connection::{Access, Connection};
use crate::options::flags::{Guarded, NewAcl, Optional};
use crate::process::holding::{self, Holding, Manner};
use crate::process::signals::Signals;

#[derive(Subcommand)]
pub enum Command {
    Put(Put),
    Take(Take),
    /// Print how many items are ready, delayed and taken, and how many consumers wait
    Count {
        path: String,
    },
}

/// Add an item
#[derive(Args)]
#[command(mut_group("source", |source| source.required(true)))]
#[command(override_usage = "latchd queue put [OPTIONS] <PATH> <VALUE|--file <FILE>>")]
pub struct Put {
    path: String,
    #[command(flatten)]
    item: Value,
    /// Higher goes first
    #[arg(long, default_value_t = 0, value_name = "N")]
    priority: u32,
    /// Keep it from consumers for this long
    #[arg(long, value_name = "TIME")]
    delay: Option<humantime::Duration>,
    /// Fail if the queue has this many items
    #[arg(long, value_name = "N")]
    bound: Option<NonZeroU32>,
    #[command(flatten)]
    guarded: Guarded,
    #[command(flatten)]
    acl: NewAcl,
}

/// Wait for an item, and print it or give it to a command
#[derive(Args)]
pub struct Take {
    path: String,
    /// Exit with 75 after this long; 0s only tries
    #[arg(long, value_name = "TIME")]
    wait: Option<humantime::Duration>,
    #[command(flatten)]
    acl: NewAcl,
    /// It finds the item in the file $LATCHD_ITEM. Unless it exits with 0, the item goes back
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Command {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        match self {
            Self::Put(put) => {
                connection.run(Access::Write, async |client| put.call(client, output).await).await
            }
            Self::Take(take) => take.run(connection, output).await,
            Self::Count { path } => {
                let print = async |client: &Client| {
                    let ItemCounts { ready, delayed, taken, consumers_waiting } =
                        client.queue(path).counts().await?;
                    output.line(
                        format!("{ready} ready, {delayed} delayed, {taken} taken, {consumers_waiting} consumers waiting"),
                        json!({ "ready": ready, "delayed": delayed, "taken": taken, "consumers_waiting": consumers_waiting }),
                    )
                };
                connection.run(Access::Read, print).await
            }
        }
    }
}

impl Put {
    async fn call(self, client: &Client, output: &Output) -> Result<()> {
        let queue = client.queue(&self.path).acl(self.acl.get());
        let put = queue.put(self.item.read()?).priority(self.priority).given(self.guarded.fence, Op::fence);
        put.given(self.delay, |put, delay| put.delay(*delay))
            .given(self.bound, |put, bound| put.bound(bound))
            .await?;
        output.done(json!({ "put": self.path }))
    }
}

impl Take {
    async fn take(&self, client: &Client) -> Result<Delivery, Error> {
        client
            .queue(&self.path)
            .acl(self.acl.get())
            .given(self.wait, |queue, wait| queue.wait(*wait))
            .take()
            .await
    }

    async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        if self.command.is_empty() {
            return connection.run(Access::Write, async |client| self.print(client, output).await).await;
        }
        let mut file = NamedTempFile::with_prefix("latchd-item-")?;
        let take = async |client: &Client| {
            let item = self.take(client).await?;
            file.write_all(&item.data)?;
            let environment = vec![("LATCHD_ITEM".to_owned(), file.path().display().to_string())];
            Ok((Holding(item, AcknowledgeOnSuccess), environment))
        };
        holding::run(connection, &self.path, &self.command, take).await
    }

    /// An item that could not be printed goes back.
    async fn print(&self, client: &Client, output: &Output) -> Result<()> {
        let taken = Signals::listen()?.interrupt(self.take(client)).await?;
        let item = taken.map_err(|error| holding::not_acquired(&self.path, error.into()))?;
        let json =
            with_bytes(json!({ "put_ms": item.put_ms, "returns": item.returns }), "data", Some(&item.data));
        output.value_line(&item.data, json)?;
        Ok(item.acknowledge().await?)
    }
}

struct AcknowledgeOnSuccess;

impl Manner<Item> for AcknowledgeOnSuccess {
    async fn end(item: Delivery, ran: Result<()>) -> Result<()> {
        ran?;
        Ok(item.acknowledge().await?)
    }
}
