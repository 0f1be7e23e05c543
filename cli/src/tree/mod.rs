//! The commands on znodes.

mod create;
mod delete;
mod draw;
mod get;
mod get_acl;
mod ls;
mod once;
mod set;
mod set_acl;
mod stat;
mod sync;
mod watch;

use anyhow::Result;
use clap::Subcommand;
use latchd_client::Client;

pub use self::ls::descendants;
pub use self::once::{NextChange, describe};
use crate::io::output::Output;
use crate::options::connection::{Access, Connection};

#[derive(Subcommand)]
pub enum Command {
    Ls(ls::Ls),
    Tree(draw::Draw),
    Create(create::Create),
    Get(get::Get),
    Set(set::Set),
    Delete(delete::Delete),
    Stat(stat::Stat),
    #[command(visible_alias = "getAcl")]
    GetAcl(get_acl::GetAcl),
    #[command(visible_alias = "setAcl")]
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
        let run = async |client: &Client| {
            let Some(change) = self.run(client, output).await? else { return Ok(()) };
            let (text, json) = describe(&change.await?);
            output.line(text, json)
        };
        connection.run(access, run).await
    }

    /// Gives the watch that `-w` asks for. It is set before the read, so it misses nothing.
    pub async fn run(self, client: &Client, output: &Output) -> Result<Option<NextChange>> {
        let watched = match &self {
            Self::Ls(command) => command.watched(),
            Self::Get(command) => command.watched(),
            Self::Stat(command) => command.watched(),
            _ => None,
        };
        let change = match watched {
            Some((path, scope)) => Some(once::watch(client, path, scope).await?),
            None => None,
        };
        self.carry_out(client, output).await?;
        Ok(change)
    }

    async fn carry_out(self, client: &Client, output: &Output) -> Result<()> {
        match self {
            Self::Ls(command) => command.run(client, output).await,
            Self::Tree(command) => command.run(client, output).await,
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
