//! `latchd stat`

use anyhow::{Result, bail};
use clap::Args;
use latchd_client::Client;
use serde_json::{Value, json};

use super::once::Scope;
use crate::io::output::{Output, timestamp};

/// Print a node's metadata
#[derive(Args)]
pub struct Stat {
    path: String,
    /// Then report the next change of the node
    #[arg(long, short)]
    watch: bool,
}

impl Stat {
    pub fn watched(&self) -> Option<(&str, Scope)> {
        self.watch.then_some((&self.path, Scope::Node))
    }

    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let absent = format!("there is no node {}", self.path);
        match client.exists(&self.path).await? {
            Some(stat) => output.lines(to_lines(&stat), to_json(&stat)),
            None if self.watch => output.line(absent, Value::Null),
            None => bail!(absent),
        }
    }
}

/// For the `-s` of other commands.
pub fn lines_if(wanted: bool, stat: &latchd_client::Stat) -> Vec<String> {
    if wanted { to_lines(stat) } else { Vec::new() }
}

fn to_lines(stat: &latchd_client::Stat) -> Vec<String> {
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
    fields.map(|(name, value)| format!("{name} = {value}")).into()
}

pub fn to_json(stat: &latchd_client::Stat) -> Value {
    json!({
        "czxid": stat.czxid.to_string(), "mzxid": stat.mzxid.to_string(), "pzxid": stat.pzxid.to_string(),
        "ctime_ms": stat.ctime_ms, "mtime_ms": stat.mtime_ms,
        "version": stat.version, "cversion": stat.cversion, "aversion": stat.aversion,
        "ephemeral_owner": stat.ephemeral_owner.to_string(),
        "data_length": stat.data_length, "num_children": stat.num_children,
    })
}
