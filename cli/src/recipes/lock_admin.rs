//! `latchd locks`

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use latchd_client::proto::lock_state::Kind;
use latchd_client::{Claimant, Client, LockState};
use serde_json::{Value, json};

use crate::io::output::Output;
use crate::options::connection::{Access, Connection};

/// See who holds and who waits, and make a holder let go
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Locks {
    /// Only this path, with all its waiters, and the locks below it
    #[arg(default_value = "/")]
    path: String,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Ask the holders of a lock, or one claim, to let go
    Ask { path: String },
    /// Take a lock from its holders, or one claim away, though they may still be at work (admin)
    Release { path: String },
    /// Make a candidate the next leader, and ask the present one to resign
    HandOver { path: String, id: String },
}

impl Locks {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        match self.action {
            None => connection.run(Access::Read, async |client| list(client, &self.path, output).await).await,
            Some(action) => {
                let access =
                    if matches!(action, Action::Release { .. }) { Access::Admin } else { Access::Write };
                connection.run(access, async |client| action.call(client, output).await).await
            }
        }
    }
}

impl Action {
    async fn call(self, client: &Client, output: &Output) -> Result<()> {
        let (claims, path) = match self {
            Self::Ask { path } => (client.lock(&path).ask_to_release().await?, path),
            Self::Release { path } => (client.lock(&path).force_release().await?, path),
            Self::HandOver { path, id } => {
                client.latch(path).hand_over(&id).await?;
                return output.done(json!({ "successor": id }));
            }
        };
        ensure!(!claims.is_empty(), "nobody holds {path}");
        output.lines(&claims, json!(claims))
    }
}

async fn list(client: &Client, path: &str, output: &Output) -> Result<()> {
    let mut locks = client.locks(path).await?;
    let named = client.lock(path).inspect().await?;
    if named.kind() != Kind::Free {
        locks.retain(|lock| lock.path != path);
        locks.insert(0, named);
    }
    let header = ["PATH", "KIND", "STATE", "FOR", "FROM", "SESSION", "TOKEN", "WHO"];
    output.table(&header, locks.iter().flat_map(to_rows), locks.iter().map(to_json).collect())
}

fn kind(lock: &LockState) -> String {
    lock.kind().as_str_name().to_lowercase().replace('_', "-")
}

fn to_rows(lock: &LockState) -> Vec<Vec<String>> {
    let kind = if lock.size == 0 { kind(lock) } else { format!("{} of {}", kind(lock), lock.size) };
    let mut rows = Vec::new();
    for (state, shown, count) in
        [("holds", &lock.holders, lock.holder_count), ("waits", &lock.waiters, lock.waiter_count)]
    {
        let row = |rest: Vec<String>| [vec![lock.path.clone(), kind.clone()], rest].concat();
        rows.extend(shown.iter().map(|claimant| row(describe(state, claimant))));
        rows.extend(
            (count as usize > shown.len())
                .then(|| row(vec![format!("{state}: {} more", count as usize - shown.len())])),
        );
    }
    rows
}

fn describe(state: &str, claimant: &Claimant) -> Vec<String> {
    let notes =
        [(claimant.shared, ", shared"), (claimant.asked, ", asked to go"), (claimant.expired, ", expired")];
    let state =
        notes.iter().filter(|(applies, _)| *applies).fold(state.to_owned(), |text, (_, note)| text + note);
    if claimant.token == 0 {
        return vec![format!("{state}, not readable")];
    }
    let age = Duration::from_secs(
        (jiff::Timestamp::now().as_millisecond() - claimant.since_ms).max(0) as u64 / 1000,
    );
    let Claimant { address, session, token, label, .. } = claimant.clone();
    vec![
        state,
        humantime::format_duration(age).to_string(),
        address,
        format!("{session:#x}"),
        token.to_string(),
        label,
    ]
}

fn to_json(lock: &LockState) -> Value {
    let claimants = |all: &[Claimant]| -> Value {
        let one = |Claimant { node, session, token, since_ms, label, address, shared, asked, expired }: &Claimant| {
            json!({
                "node": node, "session": session.to_string(), "token": token.to_string(),
                 "since_ms": since_ms, "label": label,
                "address": address, "shared": shared, "asked": asked, "expired": expired,
            })
        };
        all.iter().map(one).collect()
    };
    json!({
        "path": lock.path, "kind": kind(lock), "size": lock.size, "holder_count": lock.holder_count,
        "waiter_count": lock.waiter_count, "holders": claimants(&lock.holders), "waiters": claimants(&lock.waiters),
    })
}
