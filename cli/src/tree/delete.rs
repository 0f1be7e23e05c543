//! `latchd delete`

use anyhow::Result;
use clap::Args;
use latchd_client::{Client, Op};
use serde_json::json;

use crate::flags::{Guarded, Optional};
use crate::output::Output;

/// Delete a node
#[derive(Args)]
pub struct Delete {
    path: String,
    /// Also delete everything below, all or nothing
    #[arg(long, short = 'R', short_alias = 'r')]
    recursive: bool,
    /// Only if the node has this version
    #[arg(long, short, value_name = "N")]
    version: Option<i32>,
    #[command(flatten)]
    guarded: Guarded,
}

impl Delete {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        client
            .delete(&self.path)
            .when(self.recursive, |delete| delete.recursive())
            .given(self.version, |delete, version| delete.version(version))
            .given(self.guarded.fence, Op::fence)
            .await?;
        output.done(json!({ "deleted": self.path }))
    }
}
