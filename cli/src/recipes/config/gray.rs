//! `latchd config gray`, `promote`, `abort` and `subscribers`

use anyhow::{Result, ensure};
use clap::{ArgGroup, Subcommand};
use latchd_client::{Audience, Client, Op, Subscriber};
use serde_json::json;

use crate::io::exit;
use crate::io::input::Value;
use crate::io::output::Output;
use crate::options::connection::Access;
use crate::options::flags::{Guarded, Optional, parse_pair};

#[derive(Subcommand)]
pub enum Command {
    /// Give a value to some subscribers only; run it again to widen that
    #[command(mut_group("source", |source| source.required(true)))]
    #[command(group(ArgGroup::new("audience").required(true).multiple(true)))]
    #[command(
        override_usage = "latchd config gray <NAME> <VALUE|--file <FILE>> <--label <KEY=VALUE>|--percent <N>>"
    )]
    Gray {
        name: String,
        #[command(flatten)]
        value: Value,
        /// Only subscribers with this label; may be repeated
        #[arg(long, group = "audience", value_name = "KEY=VALUE", value_parser = parse_pair)]
        label: Vec<(String, String)>,
        /// Only this share of them [default: 100]
        #[arg(long, group = "audience", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
        percent: Option<u32>,
        #[command(flatten)]
        guarded: Guarded,
    },
    /// Publish the gray value to all, and print its revision
    Promote {
        name: String,
        #[command(flatten)]
        guarded: Guarded,
    },
    /// Take the gray value back
    Abort {
        name: String,
        #[command(flatten)]
        guarded: Guarded,
    },
    /// List the subscribers, and the revision that each was last sent
    Subscribers { name: String },
}

impl Command {
    pub fn access(&self) -> Access {
        if matches!(self, Self::Subscribers { .. }) { Access::Read } else { Access::Write }
    }

    pub async fn call(self, client: &Client, output: &Output) -> Result<()> {
        match self {
            Self::Gray { name, value, label, percent, guarded } => {
                let audience =
                    Audience { labels: label.into_iter().collect(), percent: percent.unwrap_or(100) };
                client
                    .config(&name)
                    .start_gray(value.read()?, audience)
                    .given(guarded.fence, Op::fence)
                    .await?;
                output.done(json!({ "gray": name }))
            }
            Self::Promote { name, guarded } => {
                let revision = client.config(name).promote_gray().given(guarded.fence, Op::fence).await?;
                output.line(revision, json!({ "revision": revision }))
            }
            Self::Abort { name, guarded } => {
                client.config(&name).abort_gray().given(guarded.fence, Op::fence).await?;
                output.done(json!({ "aborted": name }))
            }
            Self::Subscribers { name } => subscribers(client, &name, output).await,
        }
    }
}

async fn subscribers(client: &Client, name: &str, output: &Output) -> Result<()> {
    let mut rows = Vec::new();
    let mut objects = Vec::new();
    let mut is_whole = true;
    for (member, found) in client.config(name).subscribers().await? {
        is_whole &= found.is_ok();
        let found = found.inspect_err(|error| exit::note(&format!("member {member}: {error}")));
        for Subscriber { id, labels, address, revision, gray } in found.into_iter().flatten() {
            objects.push(json!({ "id": id, "labels": labels, "address": address, "revision": revision, "gray": gray, "member": member }));
            let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
            let revision = format!("{revision}{}", if gray { " (gray)" } else { "" });
            rows.push(vec![id, revision, address, member.to_string(), labels.join(",")]);
        }
    }
    output.table(&["ID", "REVISION", "FROM", "MEMBER", "LABELS"], rows, objects.into())?;
    ensure!(is_whole, "the list lacks the subscribers of those members");
    Ok(())
}
