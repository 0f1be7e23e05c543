//! `latchd config`

mod gray;
mod schema;
mod subscribers;
mod watch;

use anyhow::Result;
use clap::{Args, Subcommand};
use latchd_client::{Client, Op, Revision};
use serde_json::json;

use self::subscribers::Release;
use self::watch::to_json;
use crate::io::input::Value;
use crate::io::output::{Output, timestamp};
use crate::options::connection::{Access, Connection};
use crate::options::flags::{Guarded, NewAcl, Optional};

const PREVIEW_CHARACTERS: usize = 60;

#[derive(Subcommand)]
pub enum Command {
    /// Publish a value, and print its revision
    #[command(mut_group("source", |source| source.required(true)))]
    #[command(override_usage = "latchd config publish [OPTIONS] <NAME> <VALUE|--file <FILE>>")]
    Publish {
        name: String,
        #[command(flatten)]
        value: Value,
        #[command(flatten)]
        release: Release,
        #[command(flatten)]
        only: Conditions,
        #[command(flatten)]
        acl: NewAcl,
    },
    /// Print a value
    Get {
        name: String,
        /// An earlier revision
        #[arg(long, value_name = "N")]
        revision: Option<i32>,
    },
    Watch(watch::Watch),
    #[command(flatten)]
    Gray(gray::Command),
    /// List the revisions that are kept
    History {
        name: String,
    },
    /// Compare two revisions
    Diff {
        name: String,
        /// The old revision [default: the one before the new]
        from: Option<i32>,
        /// The new revision, or the number of the gray release [default: the present one]
        to: Option<i32>,
    },
    Schema(schema::Schema),
    /// Publish an earlier revision's value again, and print the new revision
    Rollback {
        name: String,
        revision: i32,
        #[command(flatten)]
        release: Release,
        #[command(flatten)]
        only: Conditions,
    },
    /// List the names that have a value
    List {
        /// Only this name and those below it
        under: Option<String>,
    },
    /// Delete a value, its history and its schema
    Delete {
        name: String,
        #[command(flatten)]
        only: Conditions,
    },
}

#[derive(Args)]
pub struct Conditions {
    /// Only if this is the present revision; 0 means that there is no value yet
    #[arg(long, value_name = "N")]
    if_revision: Option<i32>,
    #[command(flatten)]
    guarded: Guarded,
}

impl Command {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let access = match self {
            Self::Publish { .. } | Self::Rollback { .. } | Self::Delete { .. } => Access::Write,
            Self::Gray(ref command) => command.access(),
            Self::Schema(ref command) => command.access(),
            Self::Watch(ref command) => command.access(),
            _ => Access::Read,
        };
        connection.run(access, async |client| self.call(client, output).await).await
    }

    async fn call(self, client: &Client, output: &Output) -> Result<()> {
        match self {
            Self::Publish { name, value, release, only, acl } => {
                let config = client.config(name);
                let publish =
                    config.publish(value.read()?).acl(acl.get()).given(only.guarded.fence, Op::fence);
                let publish = publish.given(only.if_revision, |op, revision| op.if_revision(revision));
                release.published(&config, publish.message(&release.message).await?, output).await
            }
            Self::Get { name, revision } => {
                let found = client.config(name).get().given(revision, Op::revision).await?;
                output.value(&found.value, to_json(&found))
            }
            Self::Watch(watch) => watch.call(client, output).await,
            Self::Gray(command) => command.call(client, output).await,
            Self::History { name } => {
                let config = client.config(name);
                let mut history = config.history().await?;
                history.extend(config.gray().await?.map(|(gray, _)| gray));
                let header = ["REVISION", "PUBLISHED", "AUTHOR", "BYTES", "VALUE", "MESSAGE"];
                output.table(&header, history.iter().map(to_row), history.iter().map(to_json).collect())
            }
            Self::Rollback { name, revision, release, only } => {
                let config = client.config(name);
                let rollback = config.rollback(revision).given(only.guarded.fence, Op::fence);
                let rollback = rollback.given(only.if_revision, |op, revision| op.if_revision(revision));
                release.published(&config, rollback.message(&release.message).await?, output).await
            }
            Self::Diff { name, from, to } => {
                let diff = client.config(name).diff().given(from, Op::since).given(to, Op::up_to).await?;
                output.value(diff.as_bytes(), json!({ "diff": diff }))
            }
            Self::Schema(command) => command.call(client, output).await,
            Self::List { under } => {
                let names = client.config_names(&under.unwrap_or_default()).await?;
                output.lines(&names, json!(names))
            }
            Self::Delete { name, only } => {
                let config = client.config(&name);
                let delete = config.delete().given(only.guarded.fence, Op::fence);
                delete.given(only.if_revision, |op, revision| op.if_revision(revision)).await?;
                output.done(json!({ "deleted": name }))
            }
        }
    }
}

fn to_row(revision: &Revision) -> Vec<String> {
    let text = String::from_utf8_lossy(&revision.value);
    let mut preview: String = text.chars().take(PREVIEW_CHARACTERS).collect();
    if preview.len() < text.len() {
        preview.push('…');
    }
    vec![
        format!("{}{}", revision.revision, if revision.gray { " (gray)" } else { "" }),
        timestamp(revision.published_ms),
        revision.author.clone(),
        revision.value.len().to_string(),
        preview,
        revision.message.clone(),
    ]
}
