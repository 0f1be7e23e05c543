//! `latchd set-acl`

use anyhow::Result;
use clap::Args;
use futures_util::future::try_join_all;
use latchd_client::{Acl, Client, Op};

use super::ls::descendants;
use super::stat;
use crate::io::output::Output;
use crate::options::flags::{Guarded, Optional};

/// How many writes are under way at once.
const WINDOW: usize = 1000;

/// Replace a node's ACL
#[derive(Args)]
pub struct SetAcl {
    path: String,
    /// open, read-only, creator-only, or SCHEME:ID:cdrwa,...
    acl: Acl,
    /// Only if the node has this aversion
    #[arg(long, short, value_name = "N")]
    version: Option<i32>,
    /// Also replace the ACLs of all descendants, one by one
    #[arg(long, short = 'R', short_alias = 'r', conflicts_with = "version")]
    recursive: bool,
    /// Also print the node's metadata
    #[arg(long, short)]
    stat: bool,
    #[command(flatten)]
    guarded: Guarded,
}

impl SetAcl {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let set = |path| client.set_acl(path, self.acl.clone()).given(self.guarded.fence.clone(), Op::fence);
        let below = if self.recursive { descendants(client, &self.path).await? } else { Vec::new() };
        for paths in below.chunks(WINDOW) {
            try_join_all(paths.iter().map(|path| set(path).send())).await?;
        }
        let stat = set(&self.path).given(self.version, |set, version| set.version(version)).await?;
        output.lines(stat::lines_if(self.stat, &stat), stat::to_json(&stat))
    }
}
