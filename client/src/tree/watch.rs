//! Hearing of changes to the tree.

use std::mem;

use latchd_proto::v1::{WatchOnceRequest, WatchOnceResponse, WatchRequest, WatchResponse};

use crate::{Client, Event, Node, Result, Subscription};

/// The events of one or more whole writes, or a whole fresh state.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// Forget what you knew: `events` is the present state, as creations.
    pub reset: bool,
    /// In order. Nodes that the caller may not read are left out.
    pub events: Vec<Event>,
    /// Everything up to here has been delivered. [`Watch::after`] resumes from it.
    pub zxid: u64,
}

/// A watch that has yet to start. [`Client::watch`] makes one.
#[must_use]
pub struct Watch<'a> {
    client: &'a Client,
    request: WatchRequest,
}

impl Watch<'_> {
    /// Also watches everything below the node.
    pub fn recursive(mut self) -> Self {
        self.request.recursive = true;
        self
    }

    /// Starts with the changes since this zxid, or with a reset if the server no longer has them.
    pub fn after(mut self, zxid: u64) -> Self {
        self.request.after_zxid = zxid;
        self
    }

    /// Leaves the present state out: the first update has no events.
    pub fn changes_only(mut self) -> Self {
        self.request.changes_only = true;
        self
    }

    /// Starts the watch. Its first update is ready at once.
    pub async fn start(self) -> Result<Subscription<Changes>> {
        let mut changes = Changes::default();
        let gather = move |part: WatchResponse| {
            if part.reset {
                changes = Changes { reset: true, ..Changes::default() };
            }
            changes.events.extend(part.events);
            changes.zxid = part.zxid;
            (part.zxid != 0).then(|| mem::take(&mut changes))
        };
        self.client.engine.subscribe(self.request, gather).await
    }
}

/// A node as it was when a one-shot watch was set on it.
#[derive(Debug)]
pub struct WatchOnce {
    /// None if there was no such node.
    pub node: Option<Node>,
    /// Its children, if they are what is watched.
    pub children: Vec<String>,
    subscription: Subscription<WatchOnceResponse>,
}

impl WatchOnce {
    /// Waits for the first change since.
    pub async fn changed(&mut self) -> Result<Event> {
        loop {
            if let Some(event) = self.subscription.next().await?.event {
                return Ok(event);
            }
        }
    }
}

/// Watches.
impl Client {
    /// Watches a node, which need not exist: its state, then every change with its data.
    pub fn watch(&self, path: impl Into<String>) -> Watch<'_> {
        Watch { client: self, request: WatchRequest { path: path.into(), ..Default::default() } }
    }

    /// Reads a node, and watches once for it to be created, changed or deleted.
    pub async fn watch_once(&self, path: impl Into<String>) -> Result<WatchOnce> {
        self.set_watch(WatchOnceRequest { path: path.into(), children: false }).await
    }

    /// Lists a node's children, and watches once for one to come or go.
    pub async fn watch_children_once(&self, path: impl Into<String>) -> Result<WatchOnce> {
        self.set_watch(WatchOnceRequest { path: path.into(), children: true }).await
    }

    async fn set_watch(&self, request: WatchOnceRequest) -> Result<WatchOnce> {
        let mut subscription = self.engine.subscribe(request, Some).await?;
        let WatchOnceResponse { data, stat, children, .. } = subscription.next().await?;
        Ok(WatchOnce { node: stat.map(|stat| Node { data, stat }), children, subscription })
    }
}
