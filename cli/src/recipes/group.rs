//! `latchd group`

use std::ffi::OsString;

use anyhow::Result;
use clap::Subcommand;
use latchd_client::{Client, Group, GroupMember};
use serde_json::{Value, json};

use crate::io::output::{Output, with_bytes};
use crate::options::connection::{Access, Connection};
use crate::options::flags::NewAcl;
use crate::process::present;

#[derive(Subcommand)]
pub enum Command {
    /// Be a member while a command runs, or until stopped
    Join {
        path: String,
        id: String,
        #[arg(default_value = "")]
        status: String,
        #[command(flatten)]
        acl: NewAcl,
        #[arg(last = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Replace a member's status
    Update { path: String, id: String, status: String },
    /// Print each member's id and status
    List { path: String },
    /// Print a line for each member, then for each join, change and departure
    Watch { path: String },
}

impl Command {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        match self {
            Self::Join { path, id, status, acl, command } => {
                let join = async |client: &Client| {
                    Ok((client.group(path).acl(acl.get()).join(&id, status).await?, id))
                };
                present::stay(connection, output, &command, join).await
            }
            Self::Update { path, id, status } => {
                connection
                    .run(Access::Write, async |client| Ok(client.group(path).update(&id, status).await?))
                    .await?;
                output.done(json!({ "updated": id }))
            }
            Self::List { path } => {
                let list = async |client: &Client| {
                    let members = client.group(path).members().await?;
                    output.lines(members.iter().map(to_text), members.iter().map(to_json).collect())
                };
                connection.run(Access::Read, list).await
            }
            Self::Watch { path } => {
                connection.run(Access::Read, async |client| watch(client.group(path), output).await).await
            }
        }
    }
}

async fn watch(group: Group, output: &Output) -> Result<()> {
    let mut updates = group.watch().await?;
    loop {
        let roster = updates.next().await?;
        for (event, members) in
            [("left", roster.gone), ("joined", roster.joined), ("changed", roster.changed)]
        {
            for member in members {
                output.line(
                    format!("{event} {}", to_text(&member)),
                    json!({ "event": event, "member": to_json(&member) }),
                )?;
            }
        }
    }
}

fn to_text(member: &GroupMember) -> String {
    format!("{} {}", member.id, String::from_utf8_lossy(&member.status)).trim_end().to_owned()
}

fn to_json(member: &GroupMember) -> Value {
    with_bytes(json!({ "id": member.id, "since_ms": member.since_ms }), "status", Some(&member.status))
}
