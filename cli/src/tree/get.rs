//! `latchd get`

use anyhow::Result;
use clap::Args;
use latchd_client::{Client, Op};
use serde_json::json;

use super::stat;
use crate::input::Optional;
use crate::output::{Output, with_bytes};

/// Print a node's data
#[derive(Args)]
pub struct Get {
    path: String,
    /// Read what the member has, without asking the leader
    #[arg(long)]
    local: bool,
}

impl Get {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let node = client.get(&self.path).when(self.local, Op::local).await?;
        let json = json!({ "path": self.path, "stat": stat::to_json(&node.stat) });
        output.value(node.bytes(), with_bytes(json, "data", node.data.as_deref()))
    }
}
