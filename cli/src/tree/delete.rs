//! `latchd delete`

use anyhow::Result;
use clap::Args;
use latchd_client::{Client, Op};
use serde_json::json;

use crate::io::output::Output;
use crate::options::flags::{Guarded, Optional};

/// Delete a node
#[derive(Args)]
pub struct Delete {
    path: String,
    /// Also delete everything below, all or nothing
    #[arg(long, short = 'R', short_alias = 'r')]
    recursive: bool,
    /// With --recursive: use many writes for more than the 100,000 nodes that one may delete
    #[arg(long, requires = "recursive", conflicts_with_all = ["version", "fence"])]
    in_parts: bool,
    /// Only if the node has this version
    #[arg(long, short, value_name = "N")]
    version: Option<i32>,
    #[command(flatten)]
    guarded: Guarded,
}

impl Delete {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        if self.in_parts {
            client.delete_in_parts(&self.path).await?;
        } else {
            client
                .delete(&self.path)
                .when(self.recursive, |delete| delete.recursive())
                .given(self.version, |delete, version| delete.version(version))
                .given(self.guarded.fence, Op::fence)
                .await?;
        }
        output.done(json!({ "deleted": self.path }))
    }
}
