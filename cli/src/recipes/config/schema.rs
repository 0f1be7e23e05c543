//! `latchd config schema`

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use latchd_client::{Client, Op};
use latchd_proto::MAX_REQUEST_BYTES;
use serde_json::json;

use crate::io::output::Output;
use crate::io::{exit, input};
use crate::options::connection::Access;
use crate::options::flags::{Guarded, NewAcl, Optional};

/// Declare what a config's values must be, or print that
#[derive(Args)]
pub struct Schema {
    name: String,
    /// Each value must be well formed in this
    #[arg(long, value_parser = ["json", "yaml", "toml"])]
    format: Option<String>,
    /// And it must fit the JSON Schema in this file, or on stdin for -
    #[arg(long, short, requires = "format")]
    file: Option<PathBuf>,
    /// Allow any value again
    #[arg(long, conflicts_with = "format")]
    remove: bool,
    #[command(flatten)]
    guarded: Guarded,
    #[command(flatten)]
    acl: NewAcl,
}

impl Schema {
    pub fn access(&self) -> Access {
        if self.remove || self.format.is_some() { Access::Write } else { Access::Read }
    }

    pub async fn call(self, client: &Client, output: &Output) -> Result<()> {
        let config = client.config(&self.name);
        if let Access::Read = self.access() {
            let Some(schema) = config.schema().await? else {
                exit::note(&format!("{} has no schema", self.name));
                return output.done(json!({ "format": null, "json_schema": null }));
            };
            let lines = [schema.format.as_str()].into_iter().chain(schema.json_schema.lines());
            return output
                .lines(lines, json!({ "format": schema.format, "json_schema": schema.json_schema }));
        }
        let text = self.file.as_deref().map(read).transpose()?.unwrap_or_default();
        let set = config.set_schema(self.format.as_deref().unwrap_or_default(), &text);
        set.acl(self.acl.get()).given(self.guarded.fence, Op::fence).await?;
        output.done(json!({ "format": self.format }))
    }
}

fn read(file: &Path) -> Result<String> {
    let text =
        input::open(file).and_then(|file| std::io::read_to_string(file.take(MAX_REQUEST_BYTES as u64)));
    let text = text.with_context(|| format!("cannot read {}", file.display()))?;
    // An empty text would stand for no schema.
    anyhow::ensure!(!text.is_empty(), "{} is empty", file.display());
    Ok(text)
}
