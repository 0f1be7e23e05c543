//! `latchd cluster`

mod local;
mod status;

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use crate::io::output::Output;
use crate::options::connection::Connection;

#[derive(Subcommand)]
pub enum Command {
    /// Show the members, their roles and their lag; fails if there is no leader
    Status,
    /// Add a member that is already running with an empty directory
    Add {
        id: u64,
        /// Where the other members reach it
        #[arg(value_name = "HOST:PORT")]
        peer_address: String,
        /// It replicates and serves, and does not vote
        #[arg(long)]
        observer: bool,
    },
    /// Remove a member
    Remove {
        id: u64,
    },
    /// Give an observer a vote
    Promote {
        id: u64,
    },
    /// Hand leadership to another voter
    TransferLeader {
        /// [default: the voter that is furthest on]
        id: Option<u64>,
    },
    Local(local::Local),
}

impl Command {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let builder = match self {
            Self::Status | Self::Local(_) => connection.builder()?,
            _ => connection.admin_builder().await?,
        };
        let cluster = builder.cluster()?;
        match self {
            Self::Status => status::print(&cluster.status().await?, output),
            Self::Add { id, peer_address, observer } => {
                if observer {
                    cluster.add_observer(id, peer_address).await?;
                } else {
                    cluster.add_voter(id, peer_address).await?;
                }
                output.line(format!("added member {id}"), json!({ "added": id }))
            }
            Self::Remove { id } => {
                cluster.remove(id).await?;
                output.line(format!("removed member {id}"), json!({ "removed": id }))
            }
            Self::Promote { id } => {
                cluster.promote(id).await?;
                output.line(format!("member {id} votes"), json!({ "promoted": id }))
            }
            Self::TransferLeader { id } => {
                let leader = cluster.transfer_leader(id).await?;
                output.line(format!("member {leader} leads"), json!({ "leader_id": leader }))
            }
            Self::Local(local) => local.run(output).await,
        }
    }
}
