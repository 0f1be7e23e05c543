//! `latchd create`

use anyhow::Result;
use clap::Args;
use latchd_client::{Client, Op};
use serde_json::json;

use super::stat;
use crate::connection::NewAcl;
use crate::input::{Guarded, Optional, Value};
use crate::output::Output;

/// Create a node, and print its path
#[derive(Args)]
pub struct Create {
    path: String,
    #[command(flatten)]
    value: Value,
    /// Append ten digits, counted by the parent
    #[arg(long, short)]
    sequential: bool,
    /// Also create missing parents
    #[arg(long, short)]
    parents: bool,
    /// The node goes with the session, so when this command ends
    #[arg(long, short, group = "lifetime")]
    ephemeral: bool,
    /// The node goes soon after its last child does
    #[arg(long, short, group = "lifetime")]
    container: bool,
    /// The node goes once it has no children and has not been changed for this long
    #[arg(long, short, group = "lifetime", value_name = "TIME")]
    ttl: Option<humantime::Duration>,
    #[command(flatten)]
    acl: NewAcl,
    #[command(flatten)]
    guarded: Guarded,
}

impl Create {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let created = client
            .create(self.path, self.value.read()?)
            .acl(self.acl.get())
            .when(self.sequential, Op::sequential)
            .when(self.parents, Op::parents)
            .when(self.ephemeral, Op::ephemeral)
            .when(self.container, Op::container)
            .given(self.ttl.map(Into::into), Op::ttl)
            .given(self.guarded.fence, Op::fence)
            .await?;
        output.line(&created.path, json!({ "path": created.path, "stat": stat::to_json(&created.stat) }))
    }
}
