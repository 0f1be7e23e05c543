//! `latchd config watch`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use latchd_client::{Client, Config, ConfigUpdate, Revision};
use serde_json::json;

use crate::io::exit;
use crate::io::output::{Output, with_bytes};
use crate::options::connection::Access;
use crate::options::flags::Optional;
use crate::options::subscriber::Subscriber;
use crate::process::reload::{ReloadCommand, Reloader};

/// Print the value, then each new one, or keep it in a file
#[derive(Args)]
#[command(
    after_help = "CMD has the revision in $LATCHD_REVISION, and $LATCHD_STALE=1 if it is from --cache."
)]
pub struct Watch {
    name: String,
    /// Replace this file with each value, atomically. It stays as it is while the name has none
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep the last value that was not rejected in this file, and start from it while the cluster is down
    #[arg(long, value_name = "FILE")]
    cache: Option<PathBuf>,
    #[command(flatten)]
    subscriber: Subscriber,
    #[command(flatten)]
    reload: ReloadCommand,
}

impl Watch {
    pub fn access(&self) -> Access {
        if self.cache.is_some() { Access::ReadOrOffline } else { Access::Read }
    }

    pub async fn call(self, client: &Client, output: &Output) -> Result<()> {
        ensure!(self.cache.is_none() || self.cache != self.output, "--cache and --output need a file each");
        let config = self.subscriber.of(client, &self.name).given(self.cache, Config::cache_file);
        let Some(file) = &self.output else { return print(&config, output).await };
        let work = async |reloader: &mut Reloader| keep_in_file(&config, &self.name, file, reloader).await;
        Reloader::new(file, self.reload)?.run(work).await.map(drop)
    }
}

async fn print(config: &Config, output: &Output) -> Result<()> {
    let mut updates = config.subscribe().await?;
    loop {
        let update = updates.next().await?;
        if update.gap {
            exit::note("some revisions may have been missed");
        }
        note_if_stale(&update);
        match &update.current {
            Some(current) => {
                let mut json = to_json(current);
                json["stale"] = update.stale.into();
                output.value_line(&current.value, json)?;
            }
            None => output.done(json!({ "revision": null, "value": null }))?,
        }
        update.acknowledge();
    }
}

async fn keep_in_file(config: &Config, name: &str, file: &Path, reloader: &mut Reloader) -> Result<()> {
    let mut updates = config.subscribe().await?;
    let mut written = None;
    loop {
        tokio::select! {
            biased;
            update = updates.next() => {
                let update = update?;
                note_if_stale(&update);
                if let Some(Revision { revision, value, .. }) = &update.current {
                    let mut environment = vec![("LATCHD_REVISION".to_owned(), revision.to_string())];
                    environment.extend(update.stale.then(|| ("LATCHD_STALE".to_owned(), "1".to_owned())));
                    reloader.write(value, environment)?;
                    written = Some(update.answerer);
                } else {
                    exit::note(&format!("{name} has no value: {} is left as it is", file.display()));
                }
            }
            () = reloader.retry_due() => {}
        }
        reloader.reload().await?.answer(&written);
    }
}

fn note_if_stale(update: &ConfigUpdate) {
    if let Some(Revision { revision, .. }) = update.current.as_ref().filter(|_| update.stale) {
        exit::note(&format!(
            "no member answers: starting from revision {revision} in the cache, which is stale"
        ));
    }
}

pub(super) fn to_json(revision: &Revision) -> serde_json::Value {
    let Revision { revision, value, zxid, published_ms, gray, author, message } = revision;
    with_bytes(
        json!({
            "revision": revision, "zxid": zxid.to_string(), "published_ms": published_ms, "gray": gray,
            "author": author, "message": message,
        }),
        "value",
        Some(value),
    )
}
