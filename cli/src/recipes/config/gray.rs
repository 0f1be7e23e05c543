//! `latchd config gray`, `promote`, `abort` and `subscribers`

use anyhow::Result;
use clap::{ArgGroup, Subcommand};
use latchd_client::{Audience, Client, Op};
use serde_json::json;

use super::subscribers::{self, Release};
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
        release: Release,
        #[command(flatten)]
        guarded: Guarded,
    },
    /// Publish the gray value to all, and print its revision
    Promote {
        name: String,
        #[command(flatten)]
        release: Release,
        #[command(flatten)]
        guarded: Guarded,
    },
    /// Take the gray value back
    Abort {
        name: String,
        #[command(flatten)]
        guarded: Guarded,
    },
    /// List the subscribers, the revision that each was last sent, and whether it has applied that
    Subscribers { name: String },
}

impl Command {
    pub fn access(&self) -> Access {
        if matches!(self, Self::Subscribers { .. }) { Access::Read } else { Access::Write }
    }

    pub async fn call(self, client: &Client, output: &Output) -> Result<()> {
        match self {
            Self::Gray { name, value, label, percent, release, guarded } => {
                let audience =
                    Audience { labels: label.into_iter().collect(), percent: percent.unwrap_or(100) };
                let (config, value) = (client.config(&name), value.read()?);
                let start = config.start_gray(value.clone(), audience).message(&release.message);
                start.given(guarded.fence, Op::fence).await?;
                output.done(json!({ "gray": name }))?;
                release.wait_for_gray(&config, &value).await
            }
            Self::Promote { name, release, guarded } => {
                let config = client.config(name);
                let promote = config.promote_gray().message(&release.message);
                release.published(&config, promote.given(guarded.fence, Op::fence).await?, output).await
            }
            Self::Abort { name, guarded } => {
                client.config(&name).abort_gray().given(guarded.fence, Op::fence).await?;
                output.done(json!({ "aborted": name }))
            }
            Self::Subscribers { name } => subscribers::list(&client.config(name), output).await,
        }
    }
}
