//! `latchd barrier`

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use latchd_client::{Client, Guard, Round};
use serde_json::json;

use crate::io::exit::{self, Exit};
use crate::io::output::Output;
use crate::options::connection::{Access, Connection};
use crate::options::flags::{NewAcl, Optional};
use crate::process::holding::{self, Holding, Manner};

#[derive(Subcommand)]
pub enum Command {
    /// Put a barrier up
    Set {
        path: String,
        #[command(flatten)]
        acl: NewAcl,
    },
    /// Let all that wait go on
    Remove { path: String },
    /// Exit once the barrier is down
    Wait {
        path: String,
        /// Exit with 75 after this long
        #[arg(long, value_name = "TIME")]
        wait: Option<humantime::Duration>,
    },
    /// A double barrier: wait for the group, run a command, and wait until all have finished
    Enter {
        path: String,
        /// How many members start a round
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        size: u32,
        /// Exit with 75 if the group is not whole after this long
        #[arg(long, value_name = "TIME")]
        wait: Option<humantime::Duration>,
        #[command(flatten)]
        acl: NewAcl,
        #[arg(last = true, required = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
}

impl Command {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        match self {
            Self::Set { path, acl } => {
                connection
                    .run(Access::Write, async |client| Ok(client.barrier(&path).acl(acl.get()).set().await?))
                    .await?;
                output.done(json!({ "set": path }))
            }
            Self::Remove { path } => {
                connection
                    .run(Access::Write, async |client| Ok(client.barrier(&path).remove().await?))
                    .await?;
                output.done(json!({ "removed": path }))
            }
            Self::Wait { path, wait } => {
                let pass = async |client: &Client| {
                    let waiting = client.barrier(&path).arrive().await?;
                    let passed =
                        tokio::time::timeout(wait.map_or(Duration::MAX, Into::into), waiting.passed()).await;
                    Ok(passed.map_err(|_| {
                        Exit::with(exit::NOT_ACQUIRED, format!("the barrier {path} is still up"))
                    })??)
                };
                connection.run(Access::Read, pass).await
            }
            Self::Enter { path, size, wait, acl, command } => {
                let enter = async |client: &Client| {
                    let barrier = client.double_barrier(&path, size).acl(acl.get());
                    Ok((
                        Holding(
                            barrier.given(wait, |barrier, wait| barrier.wait(*wait)).enter().await?,
                            AwaitOthers,
                        ),
                        Vec::new(),
                    ))
                };
                holding::run(connection, &path, &command, enter).await
            }
        }
    }
}

struct AwaitOthers;

impl Manner<Round> for AwaitOthers {
    async fn end(round: Guard<Round>, ran: Result<()>) -> Result<()> {
        let left = round.leave().await;
        ran.and(left.map_err(Into::into))
    }
}
