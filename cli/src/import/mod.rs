//! `latchd import`

mod walk;
mod wire;
mod zookeeper;

use anyhow::Result;
use clap::Args;

use crate::connection::Connection;
use crate::output::Output;

/// Copy a running ZooKeeper's tree into an empty cluster
///
/// It copies every node that is not ephemeral, with its ACL, versions and sequence counter, and then
/// reads them all again to verify the copy. The cluster stays empty unless all of that succeeds.
#[derive(Args)]
pub struct Import {
    /// ZooKeeper's servers
    #[arg(long, value_name = "HOST:PORT,...")]
    from: String,
    #[command(flatten)]
    credentials: wire::Credentials,
    /// For a rehearsal while ZooKeeper's clients still write: the copy is then of no single moment
    #[arg(long, requires = "from")]
    no_verify: bool,
}

impl Import {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        zookeeper::run(&self.from, &self.credentials, !self.no_verify, connection, output).await
    }
}
