//! `latchd import`

mod file;
mod walk;
mod wire;
mod zookeeper;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::io::output::Output;
use crate::options::connection::{Access, Connection};

/// Create the nodes of an exported file, or copy a running ZooKeeper's tree into an empty cluster
///
/// From ZooKeeper it copies every node that is not ephemeral, with its ACL, versions and sequence counter,
/// and then reads them all again to verify the copy. The cluster stays empty unless all of that succeeds.
#[derive(Args)]
pub struct Import {
    /// What `latchd export` wrote, or - for stdin
    #[arg(required_unless_present = "from", conflicts_with_all = ["from", "no_verify", "from_cacert"])]
    file: Option<PathBuf>,
    /// Put the file's subtree here instead
    #[arg(long, value_name = "PATH", conflicts_with = "from")]
    to: Option<String>,
    /// Replace the data and ACL of the file's nodes that exist
    #[arg(long, conflicts_with = "from")]
    overwrite: bool,
    /// ZooKeeper's servers
    #[arg(long, value_name = "HOST:PORT,...")]
    from: Option<String>,
    #[command(flatten)]
    credentials: wire::Credentials,
    /// For a rehearsal while ZooKeeper's clients still write: the copy is then of no single moment
    #[arg(long)]
    no_verify: bool,
}

impl Import {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let Some(file) = &self.file else {
            let hosts = self.from.unwrap_or_default();
            return zookeeper::run(&hosts, &self.credentials, !self.no_verify, connection, output).await;
        };
        let nodes = file::read(file, self.to.as_deref())?;
        connection
            .run(Access::Write, async |client| file::run(nodes, self.overwrite, client, output).await)
            .await
    }
}
