//! `latchd get-acl`

use anyhow::Result;
use clap::Args;
use latchd_client::Client;
use serde_json::json;

use super::stat;
use crate::io::exported::Entry;
use crate::io::output::Output;

/// Print a node's ACL, as set-acl takes it
#[derive(Args)]
pub struct GetAcl {
    path: String,
    /// Also print the node's metadata
    #[arg(long, short)]
    stat: bool,
}

impl GetAcl {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let (acl, stat) = client.get_acl(self.path).await?;
        let json = json!({ "acl": Entry::all_of(&acl), "aversion": stat.aversion });
        output.lines([acl.to_string()].into_iter().chain(stat::lines_if(self.stat, &stat)), json)
    }
}
