//! `latchd import FILE`: creates the nodes that `latchd export` wrote.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use latchd_client::Client;
use latchd_client::proto::ImportNode;
use latchd_client::proto::operation::Operation;
use latchd_proto::MAX_REQUEST_BYTES;
use serde_json::json;

use crate::io::exported::{Children, Exported};
use crate::io::input;
use crate::io::output::Output;

/// Of one transaction, which leaves room in a request for one more value.
const BATCH_BYTES: usize = MAX_REQUEST_BYTES / 2;
/// A node takes up to four of a transaction's steps.
const BATCH_NODES: usize = 5_000;
const WINDOW: usize = 256;

/// Reads the file, and moves its nodes to `to`.
pub fn read(file: &Path, to: Option<&str>) -> Result<Vec<Exported>> {
    let mut text = String::new();
    input::open(file)
        .and_then(|mut source| source.read_to_string(&mut text))
        .with_context(|| format!("cannot read {}", file.display()))?;
    let mut nodes: Vec<Exported> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not what `latchd export` writes", file.display()))?;
    if let (Some(to), Some((top, rest))) = (to, nodes.split_first_mut()) {
        let from = format!("{}/", top.path.trim_end_matches('/'));
        for node in rest {
            let below =
                node.path.strip_prefix(&from).with_context(|| format!("{} is not in {from}", node.path))?;
            node.path = format!("{}/{below}", to.trim_end_matches('/'));
        }
        top.path = to.to_owned();
    }
    Ok(nodes)
}

pub async fn run(nodes: Vec<Exported>, overwrite: bool, client: &Client, output: &Output) -> Result<()> {
    let families = Children::of_all(nodes.iter().map(|node| node.path.as_str()));
    let plans = stream::iter(nodes).enumerate().map(async |(index, node)| {
        let children = families.get(&node.path).copied().unwrap_or_default();
        let steps = plan(&node, children, index == 0, overwrite, client).await;
        steps.with_context(|| format!("cannot import {}", node.path))
    });
    let plans: Vec<_> = plans.buffered(WINDOW).try_collect().await?;
    let znodes = plans.len();
    let mut steps = plans.into_iter().flatten().peekable();
    let mut consequence = "nothing was imported";
    while steps.peek().is_some() {
        let mut transaction = client.transaction();
        let mut bytes = 0;
        for step in steps.by_ref().take(BATCH_NODES) {
            bytes += step.encoded_len();
            transaction = transaction.then(step);
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        transaction.await.context(consequence)?;
        consequence = "only a part was imported (--overwrite goes over it again)";
    }
    output.line(format!("imported {znodes} znodes"), json!({ "znodes": znodes }))
}

async fn plan(
    node: &Exported,
    children: Children,
    is_top: bool,
    overwrite: bool,
    client: &Client,
) -> Result<Option<Operation>> {
    let path = node.path.clone();
    let data = node.data()?;
    let acl = node.acl()?.into();
    let exists = client.exists(&path).await?.is_some();
    if exists && !overwrite {
        ensure!(path == "/", "it exists; --overwrite replaces its data and ACL");
        return Ok(None);
    }
    // Children that exist already use up no sequence number.
    let details = Some(node.details(if exists { Children { count: 0, ..children } } else { children }));
    Ok(Some(Operation::ImportNode(ImportNode {
        path,
        data,
        acl,
        details,
        parents: is_top,
        overwrite: exists,
    })))
}
