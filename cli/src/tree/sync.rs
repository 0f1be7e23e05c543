//! `latchd sync`

use anyhow::Result;
use clap::Args;
use latchd_client::Client;
use serde_json::json;

use crate::io::output::Output;

/// Wait until the member has every acknowledged write, and print its zxid
#[derive(Args)]
pub struct Sync {
    /// Taken as in ZooKeeper; a sync always covers the whole tree
    #[arg(default_value = "/")]
    path: String,
}

impl Sync {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let zxid = client.sync().await?;
        output.line(format!("{zxid:#x}"), json!({ "path": self.path, "zxid": zxid.to_string() }))
    }
}
