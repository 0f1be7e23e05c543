//! `latchd import --from`: reads the source once to copy it, and once more to verify the copy.

use std::io::{self, IsTerminal};
use std::mem;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use latchd_client::Import;
use latchd_client::proto::ImportedNodes;
use latchd_client::proto::import_request::Part;
use latchd_proto::MAX_REQUEST_BYTES;
use prost::Message;
use serde_json::json;

use super::walk::Walk;
use super::wire::{Credentials, Wire};
use crate::io::exit::note;
use crate::io::output::Output;
use crate::options::connection::Connection;

const BATCH_BYTES: usize = 256 << 10;
/// For progress that goes to a log rather than a terminal.
const NOTE_EVERY: Duration = Duration::from_secs(5);

pub async fn run(
    hosts: &str,
    credentials: &Credentials,
    verify: bool,
    connection: &Connection,
    output: &Output,
) -> Result<()> {
    let mut source = Wire::connect(hosts, credentials).await?;
    let mut import = connection.admin_builder().await?.cluster()?.import().await?;
    let ephemerals = pass(&mut source, &mut import, Part::Copy, "copied").await?;
    if verify {
        pass(&mut source, &mut import, Part::Verify, "compared").await?;
    }
    let source_zxid = source.zxid;
    source.close().await;
    let done = import.finish(source_zxid).await?;
    output.line(
        format!(
            "imported {} znodes and left out {ephemerals} ephemeral ones; zxids go on from {:#x}",
            done.znodes, done.zxid
        ),
        json!({
            "znodes": done.znodes, "ephemerals_left_out": ephemerals, "verified": verify,
            "source_zxid": source_zxid.to_string(), "zxid": done.zxid.to_string(),
        }),
    )
}

/// Sends every persistent node, and gives the number of ephemeral ones.
async fn pass(
    source: &mut Wire,
    import: &mut Import,
    part: fn(ImportedNodes) -> Part,
    verb: &str,
) -> Result<u64> {
    let style = ProgressStyle::with_template("{spinner} {msg} {human_pos} znodes in {elapsed}")?;
    let progress = ProgressBar::no_length().with_style(style).with_message(verb.to_owned());
    let report = || note(&format!("{verb} {} znodes", progress.position()));
    let is_logged = !io::stderr().is_terminal();
    let mut noted = Instant::now();
    let mut walk = Walk::start(source).await?;
    let mut batch = ImportedNodes::default();
    let mut bytes = 0;
    while let Some(node) = walk.next().await? {
        let size = node.encoded_len();
        let fits = size + BATCH_BYTES < MAX_REQUEST_BYTES / 2;
        ensure!(fits, "cannot import {}: it has {size} bytes, and the limit of a value is 1 MiB", node.path);
        if bytes >= BATCH_BYTES {
            import.send(part(mem::take(&mut batch))).await?;
            bytes = 0;
        }
        batch.nodes.push(node);
        bytes += size;
        progress.inc(1);
        if is_logged && noted.elapsed() > NOTE_EVERY {
            report();
            noted = Instant::now();
        }
    }
    import.send(part(batch)).await?;
    progress.finish_and_clear();
    report();
    Ok(walk.ephemerals)
}
