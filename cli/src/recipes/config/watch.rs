//! `latchd config watch`

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use latchd_client::{Client, Revision};
use serde_json::json;

use crate::io::exit;
use crate::io::output::{Output, with_bytes};
use crate::io::replacement::Replacement;
use crate::options::flags::parse_pair;

/// Print the value, then each new one, or keep it in a file
#[derive(Args)]
pub struct Watch {
    name: String,
    /// Replace this file with each value, atomically. It stays as it is while the name has none
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// This subscriber's name, which decides its lot in a gray release [default: the host's name]
    #[arg(long)]
    id: Option<String>,
    /// A label by which a gray release can choose it; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    label: Vec<(String, String)>,
    /// Run this each time that the file has changed, with $LATCHD_REVISION set
    #[arg(last = true, requires = "output", value_name = "CMD")]
    command: Vec<OsString>,
}

impl Watch {
    pub async fn call(self, client: &Client, output: &Output) -> Result<()> {
        let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let config = client.config(&self.name).subscriber_id(self.id.clone().unwrap_or_else(host));
        let mut updates = self
            .label
            .iter()
            .fold(config, |config, (key, value)| config.label(key, value))
            .subscribe()
            .await?;
        loop {
            let update = updates.next().await?;
            match (update.current, &self.output) {
                (Some(current), Some(file)) => self.install(&current, file).await?,
                (None, Some(file)) => {
                    exit::note(&format!("{} has no value: {} is left as it is", self.name, file.display()))
                }
                (current, None) => {
                    if update.gap {
                        exit::note("some revisions may have been missed");
                    }
                    match current {
                        Some(current) => output.value_line(&current.value, to_json(&current))?,
                        None => output.done(json!({ "revision": null, "value": null }))?,
                    }
                }
            }
        }
    }

    async fn install(&self, current: &Revision, file: &Path) -> Result<()> {
        if file.is_file() && fs::read(file).is_ok_and(|present| present == current.value) {
            return Ok(());
        }
        replace(file, &current.value).with_context(|| format!("cannot write {}", file.display()))?;
        let Some((program, arguments)) = self.command.split_first() else { return Ok(()) };
        let mut reload = tokio::process::Command::new(program);
        let ran = reload.args(arguments).env("LATCHD_REVISION", current.revision.to_string()).status().await;
        let status = ran.with_context(|| format!("cannot run {}", program.display()))?;
        if !status.success() {
            // The next revision may be the one that mends it.
            exit::note(&format!("{} failed on revision {}: {status}", program.display(), current.revision));
        }
        Ok(())
    }
}

/// The file keeps its mode and its owner.
fn replace(file: &Path, value: &[u8]) -> std::io::Result<()> {
    let before = fs::metadata(file).ok();
    let mut next = Replacement::begin(file, if before.is_some() { 0o600 } else { 0o666 })?;
    if let Some(before) = before {
        // Only root may give a file away.
        drop(fchown(&next.fresh, Some(before.uid()), Some(before.gid())));
        next.fresh.as_file().set_permissions(before.permissions())?;
    }
    next.fresh.write_all(value)?;
    next.commit()
}

pub(super) fn to_json(revision: &Revision) -> serde_json::Value {
    let Revision { revision, value, zxid, published_ms, gray } = revision;
    with_bytes(
        json!({ "revision": revision, "zxid": zxid.to_string(), "published_ms": published_ms, "gray": gray }),
        "value",
        Some(value),
    )
}
