//! `latchd get`

use anyhow::Result;
use clap::Args;
use latchd_client::{Client, Op};
use serde_json::json;

use super::once::Scope;
use super::stat;
use crate::io::output::{Output, with_bytes};
use crate::options::flags::Optional;

/// Print a node's data
#[derive(Args)]
pub struct Get {
    path: String,
    /// Read what the member has, without asking the leader
    #[arg(long)]
    local: bool,
    /// Also print the node's metadata
    #[arg(long, short)]
    stat: bool,
    /// Then report the next change of the node
    #[arg(long, short)]
    watch: bool,
}

impl Get {
    pub fn watched(&self) -> Option<(&str, Scope)> {
        self.watch.then_some((&self.path, Scope::Node))
    }

    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let node = client.get(&self.path).when(self.local, Op::local).await?;
        let json = json!({ "path": self.path, "stat": stat::to_json(&node.stat) });
        let json = with_bytes(json, "data", node.data.as_deref());
        if !self.stat && !self.watch {
            return output.value(node.bytes(), json);
        }
        let text = String::from_utf8_lossy(node.bytes());
        output.lines(text.lines().map(String::from).chain(stat::lines_if(self.stat, &node.stat)), json)
    }
}
