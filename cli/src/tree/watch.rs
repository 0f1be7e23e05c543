//! `latchd watch`

use std::num::ParseIntError;

use anyhow::Result;
use clap::Args;
use latchd_client::{Client, Event};
use serde_json::json;

use super::stat;
use crate::io::output::{Output, with_bytes};
use crate::options::flags::Optional;

/// Print a node's state, then each change: the zxid, what happened, the path and the data
#[derive(Args)]
pub struct Watch {
    path: String,
    /// Also watch everything below
    #[arg(long, short = 'R', short_alias = 'r')]
    recursive: bool,
    /// Start with the changes since this zxid
    #[arg(long, value_name = "ZXID", value_parser = parse_zxid)]
    after: Option<u64>,
    /// Leave the present state out
    #[arg(long, conflicts_with = "after")]
    changes_only: bool,
}

impl Watch {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let mut updates = client
            .watch(self.path)
            .when(self.recursive, |watch| watch.recursive())
            .when(self.changes_only, |watch| watch.changes_only())
            .given(self.after, |watch, zxid| watch.after(zxid))
            .start()
            .await?;
        loop {
            let changes = updates.next().await?;
            let zxid = changes.zxid;
            if changes.reset {
                output
                    .line(format!("{zxid:#x} reset"), json!({ "zxid": zxid.to_string(), "kind": "reset" }))?;
            }
            changes.events.iter().try_for_each(|event| print(event, zxid, output))?;
        }
    }
}

fn print(event: &Event, zxid: u64, output: &Output) -> Result<()> {
    let kind = event.kind().as_str_name().to_lowercase();
    let mut line = format!("{zxid:#x} {kind} {}", event.path);
    if !event.data().is_empty() {
        line = format!("{line} {}", String::from_utf8_lossy(event.data()));
    }
    let json = json!({ "zxid": zxid.to_string(), "kind": kind, "path": event.path, "stat": event.stat.as_ref().map(stat::to_json) });
    output.line(line, with_bytes(json, "data", event.data.as_deref()))
}

fn parse_zxid(text: &str) -> Result<u64, ParseIntError> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
}
