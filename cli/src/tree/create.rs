//! `latchd create`

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use latchd_client::{Acl, Client, Op};
use serde_json::json;

use super::stat;
use crate::io::input::Value;
use crate::io::output::Output;
use crate::options::flags::{Guarded, NewAcl, Optional};

/// Create a node, and print its path
#[derive(Args)]
pub struct Create {
    path: String,
    #[command(flatten)]
    value: Value,
    /// The same as --acl
    #[arg(value_name = "ACL", conflicts_with = "acl")]
    trailing_acl: Option<Acl>,
    /// Append ten digits, counted by the parent
    #[arg(long, short)]
    sequential: bool,
    /// Also create missing parents
    #[arg(long, short)]
    parents: bool,
    /// Deleting it needs WRITE or DELETE on the node itself: reserves the path for a recipe
    #[arg(long = "guarded", conflicts_with = "sequential")]
    is_guarded: bool,
    /// The node goes with the session, so when this command ends
    #[arg(long, short, group = "lifetime")]
    ephemeral: bool,
    /// The node goes soon after its last child does
    #[arg(long, short, group = "lifetime")]
    container: bool,
    /// The node goes once it has no children and has not been changed for this long (bare digits are ms)
    #[arg(long, short, group = "lifetime", value_name = "TIME", value_parser = parse_ttl)]
    ttl: Option<Duration>,
    #[command(flatten)]
    acl: NewAcl,
    #[command(flatten)]
    guarded: Guarded,
}

impl Create {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let created = client
            .create(self.path, self.value.read()?)
            .acl(self.trailing_acl.unwrap_or(self.acl.get()))
            .when(self.sequential, Op::sequential)
            .when(self.parents, Op::parents)
            .when(self.is_guarded, Op::guarded)
            .when(self.ephemeral, Op::ephemeral)
            .when(self.container, Op::container)
            .given(self.ttl, Op::ttl)
            .given(self.guarded.fence, Op::fence)
            .await?;
        output.line(&created.path, json!({ "path": created.path, "stat": stat::to_json(&created.stat) }))
    }
}

fn parse_ttl(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_millis).or_else(|_| humantime::parse_duration(text))
}
