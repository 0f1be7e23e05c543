//! `latchd config watch`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use latchd_client::{Client, Config, Revision};
use serde_json::json;

use crate::io::exit;
use crate::io::output::{Output, with_bytes};
use crate::options::subscriber::Subscriber;
use crate::process::reload::{ReloadCommand, Reloader};

/// Print the value, then each new one, or keep it in a file
#[derive(Args)]
#[command(after_help = "CMD has the revision in $LATCHD_REVISION.")]
pub struct Watch {
    name: String,
    /// Replace this file with each value, atomically. It stays as it is while the name has none
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    subscriber: Subscriber,
    #[command(flatten)]
    reload: ReloadCommand,
}

impl Watch {
    pub async fn call(self, client: &Client, output: &Output) -> Result<()> {
        let config = self.subscriber.of(client, &self.name);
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
        match update.current {
            Some(current) => output.value_line(&current.value, to_json(&current))?,
            None => output.done(json!({ "revision": null, "value": null }))?,
        }
    }
}

async fn keep_in_file(config: &Config, name: &str, file: &Path, reloader: &mut Reloader) -> Result<()> {
    let mut updates = config.subscribe().await?;
    loop {
        tokio::select! {
            biased;
            update = updates.next() => match update?.current {
                Some(Revision { revision, value, .. }) => {
                    reloader.write(&value, vec![("LATCHD_REVISION".to_owned(), revision.to_string())])?;
                }
                None => exit::note(&format!("{name} has no value: {} is left as it is", file.display())),
            },
            () = reloader.retry_due() => {}
        }
        reloader.reload().await?;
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
