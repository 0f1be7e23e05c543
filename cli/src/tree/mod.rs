//! The commands on znodes.

mod create;
mod delete;
mod get;
mod get_acl;
mod ls;
mod set;
mod set_acl;
mod stat;
mod sync;
mod watch;

use anyhow::Result;
use clap::Subcommand;
use latchd_client::Client;

use crate::connection::{Access, Connection};
use crate::output::Output;

#[derive(Subcommand)]
pub enum Command {
    Ls(ls::Ls),
    Create(create::Create),
    Get(get::Get),
    Set(set::Set),
    Delete(delete::Delete),
    Stat(stat::Stat),
    GetAcl(get_acl::GetAcl),
    SetAcl(set_acl::SetAcl),
    Sync(sync::Sync),
    Watch(watch::Watch),
}

impl Command {
    pub async fn connect_and_run(self, connection: &Connection, output: &Output) -> Result<()> {
        let access = match self {
            Self::Create(_) | Self::Set(_) | Self::Delete(_) | Self::SetAcl(_) => Access::Write,
            _ => Access::Read,
        };
        connection.run(access, async |client| self.run(client, output).await).await
    }

    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        match self {
            Self::Ls(command) => command.run(client, output).await,
            Self::Create(command) => command.run(client, output).await,
            Self::Get(command) => command.run(client, output).await,
            Self::Set(command) => command.run(client, output).await,
            Self::Delete(command) => command.run(client, output).await,
            Self::Stat(command) => command.run(client, output).await,
            Self::GetAcl(command) => command.run(client, output).await,
            Self::SetAcl(command) => command.run(client, output).await,
            Self::Sync(command) => command.run(client, output).await,
            Self::Watch(command) => command.run(client, output).await,
        }
    }
}
