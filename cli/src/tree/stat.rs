//! `latchd stat`

use anyhow::{Context, Result};
use clap::Args;
use latchd_client::Client;
use serde_json::{Value, json};

use crate::output::{Output, timestamp};

/// Print a node's metadata
#[derive(Args)]
pub struct Stat {
    path: String,
}

impl Stat {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let stat =
            client.exists(&self.path).await?.with_context(|| format!("there is no node {}", self.path))?;
        let fields = [
            ("czxid", format!("{:#x}", stat.czxid)),
            ("mzxid", format!("{:#x}", stat.mzxid)),
            ("pzxid", format!("{:#x}", stat.pzxid)),
            ("ctime", timestamp(stat.ctime_ms)),
            ("mtime", timestamp(stat.mtime_ms)),
            ("version", stat.version.to_string()),
            ("cversion", stat.cversion.to_string()),
            ("aversion", stat.aversion.to_string()),
            ("ephemeral_owner", format!("{:#x}", stat.ephemeral_owner)),
            ("data_length", stat.data_length.to_string()),
            ("num_children", stat.num_children.to_string()),
        ];
        output.lines(fields.map(|(name, value)| format!("{name} = {value}")), to_json(&stat))
    }
}

pub fn to_json(stat: &latchd_client::Stat) -> Value {
    json!({
        "czxid": stat.czxid, "mzxid": stat.mzxid, "pzxid": stat.pzxid,
        "ctime_ms": stat.ctime_ms, "mtime_ms": stat.mtime_ms,
        "version": stat.version, "cversion": stat.cversion, "aversion": stat.aversion,
        "ephemeral_owner": stat.ephemeral_owner, "data_length": stat.data_length, "num_children": stat.num_children,
    })
}
