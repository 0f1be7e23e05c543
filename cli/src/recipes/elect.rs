//! `latchd elect`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;

use crate::options::connection::Connection;
use crate::options::flags::{NewAcl, Optional};
use crate::process::holding::{self, Holding, Yielding};

/// Stand for election, and run a command while leading
///
/// The command has the term's token in $LATCHD_TOKEN. The exit status is the command's, 75 if not
/// elected, and 76 if the leadership was lost and the command was killed.
#[derive(Args)]
pub struct Elect {
    path: String,
    /// How others know this candidate
    #[arg(long)]
    id: String,
    /// Give up after this long as a candidate
    #[arg(long, value_name = "TIME")]
    wait: Option<humantime::Duration>,
    /// If the session expires, let nobody lead for this long
    #[arg(long, value_name = "TIME")]
    delay: Option<humantime::Duration>,
    #[command(flatten)]
    yielding: Yielding,
    #[command(flatten)]
    acl: NewAcl,
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Elect {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        holding::run(connection, &self.path, &self.command, async |client| {
            let latch = client
                .latch(&self.path)
                .acl(self.acl.get())
                .given(self.wait, |latch, wait| latch.wait(*wait));
            let leadership =
                latch.given(self.delay, |latch, delay| latch.delay(*delay)).campaign(self.id).await?;
            let environment = holding::tokens(&[leadership.fence()]);
            Ok((Holding(leadership, self.yielding), environment))
        })
        .await
    }
}
