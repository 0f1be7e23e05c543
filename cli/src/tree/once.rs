//! The `-w` of `get`, `stat` and `ls`: a watch for the next change.

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use latchd_client::{Client, Event, EventKind};
use serde_json::{Value, json};

pub type NextChange = LocalBoxFuture<'static, latchd_client::Result<Event>>;

pub enum Scope {
    Node,
    Children,
    Descendants,
}

pub async fn watch(client: &Client, path: &str, scope: Scope) -> Result<NextChange> {
    let mut watch = match scope {
        Scope::Node => client.watch_once(path).await?,
        Scope::Children => client.watch_children_once(path).await?,
        Scope::Descendants => {
            let mut updates = client.watch(path).recursive().changes_only().start().await?;
            let comes_or_goes =
                |event: &Event| matches!(event.kind(), EventKind::Created | EventKind::Deleted);
            return Ok(Box::pin(async move {
                loop {
                    if let Some(event) = updates.next().await?.events.into_iter().find(comes_or_goes) {
                        return Ok(event);
                    }
                }
            }));
        }
    };
    Ok(async move { watch.changed().await }.boxed_local())
}

pub fn describe(event: &Event) -> (String, Value) {
    let kind = event.kind().as_str_name().to_lowercase();
    (format!("watch: {kind} {}", event.path), json!({ "kind": kind, "path": event.path }))
}
