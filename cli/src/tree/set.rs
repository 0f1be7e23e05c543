//! `latchd set`

use anyhow::Result;
use clap::Args;
use latchd_client::{Client, Op};

use super::stat;
use crate::io::input::Value;
use crate::io::output::Output;
use crate::options::flags::{Guarded, Optional};

/// Replace a node's data
#[derive(Args)]
#[command(mut_group("source", |source| source.required(true)))]
#[command(override_usage = "latchd set [OPTIONS] <PATH> <VALUE|--file <FILE>>")]
pub struct Set {
    path: String,
    #[command(flatten)]
    value: Value,
    /// Only if the node has this version
    #[arg(long, short, value_name = "N")]
    version: Option<i32>,
    /// Also print the node's metadata
    #[arg(long, short)]
    stat: bool,
    #[command(flatten)]
    guarded: Guarded,
}

impl Set {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let set = client.set(self.path, self.value.read()?).given(self.guarded.fence, Op::fence);
        let stat = set.given(self.version, |set, version| set.version(version)).await?;
        output.lines(stat::lines_if(self.stat, &stat), stat::to_json(&stat))
    }
}
