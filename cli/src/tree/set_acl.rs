//! `latchd set-acl`

use anyhow::Result;
use clap::Args;
use latchd_client::{Acl, Client, Op};

use super::stat;
use crate::input::{Guarded, Optional};
use crate::output::Output;

/// Replace a node's ACL
#[derive(Args)]
pub struct SetAcl {
    path: String,
    /// open, read-only, creator-only, or SCHEME:ID:cdrwa,...
    acl: Acl,
    /// Only if the node has this aversion
    #[arg(long, short, value_name = "N")]
    version: Option<i32>,
    #[command(flatten)]
    guarded: Guarded,
}

impl SetAcl {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let set = client.set_acl(self.path, self.acl).given(self.guarded.fence, Op::fence);
        output.done(stat::to_json(&set.given(self.version, |set, version| set.version(version)).await?))
    }
}
