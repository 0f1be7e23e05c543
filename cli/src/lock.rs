//! `latchd lock`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;

use crate::connection::{Connection, NewAcl};
use crate::holding;
use crate::input::Optional;

/// Run a command while holding a lock
///
/// The command has the fencing token in $LATCHD_TOKEN. The exit status is the command's, 75 if the
/// lock was not acquired, and 76 if it was lost and the command was killed.
#[derive(Args)]
pub struct Lock {
    path: String,
    /// Give up after this long in line; 0s only tries
    #[arg(long, value_name = "TIME")]
    wait: Option<humantime::Duration>,
    /// Tell those who inspect the lock who this is
    #[arg(long)]
    label: Option<String>,
    #[command(flatten)]
    acl: NewAcl,
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Lock {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        holding::run(connection, &self.path, &self.command, async |client| {
            let lock = client.lock(&self.path).label(self.label.unwrap_or_default()).acl(self.acl.get());
            lock.given(self.wait, |lock, wait| lock.wait(*wait)).acquire().await.map(holding::with_token)
        })
        .await
    }
}
