//! The conformance driver of the Rust client. The README of tests/conformance has the protocol.

mod command;
mod holds;
mod operations;

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::sync::Arc;

use latchd_client::Outcome;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use command::{Command, send};
use operations::Driver;

#[tokio::main]
async fn main() -> io::Result<()> {
    tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(io::stderr().is_terminal()).init();
    let driver = Arc::new(Driver::default());
    let running = Arc::new(Mutex::new(HashMap::<u64, CancellationToken>::new()));
    let interrupted = driver.clone();
    let mut ctrl_c = signal(SignalKind::interrupt())?;
    tokio::spawn(async move {
        ctrl_c.recv().await;
        interrupted.close_clients().await;
        std::process::exit(130)
    });
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let command: Command = serde_json::from_str(&line)?;
        let id = command.id;
        if command.op == "cancel" {
            running.lock().get(&command.on).inspect(|token| token.cancel());
            send(id, "result", Value::Null);
            continue;
        }
        let token = running.lock().entry(id).or_default().clone();
        let (driver, running) = (driver.clone(), running.clone());
        tokio::spawn(async move {
            match token.run_until_cancelled(driver.run(command)).await {
                Some(Ok(result)) => send(id, "result", result),
                Some(Err(error)) => send(id, "error", describe(&error)),
                None => send(id, "error", json!({"reason": "CANCELLED"})),
            }
            running.lock().remove(&id);
        });
    }
    Ok(())
}

fn describe(error: &latchd_client::Error) -> Value {
    let outcome = match error.outcome() {
        Outcome::Rejected => "REJECTED",
        Outcome::NotApplied => "NOT_APPLIED",
        Outcome::Unknown => "UNKNOWN",
    };
    json!({"reason": error.reason(), "outcome": outcome, "message": error.to_string()})
}
