//! A queue of items, each of which one consumer has at a time.

use std::convert::identity;
use std::time::Duration;

use latchd_proto::v1::{
    AcknowledgeRequest, CountItemsRequest, Item, ItemCounts, PopRequest, PutRequest, TakeRequest,
};

use crate::{Acl, AclEntry, Client, Guard, Op, Result, Ticket};

/// An item that was taken. It goes back to its place unless it is [acknowledged](Guard::acknowledge).
pub type Delivery = Guard<Item>;

/// A queue, by its path. Items go out by priority, and then in the order in which they became ready.
#[derive(Clone, Debug)]
#[must_use]
pub struct Queue {
    client: Client,
    path: String,
    acl: Vec<AclEntry>,
    wait: Option<Duration>,
}

impl Client {
    /// The queue at `path`.
    pub fn queue(&self, path: impl Into<String>) -> Queue {
        Queue { client: self.clone(), path: path.into(), acl: self.default_acl(), wait: None }
    }
}

impl Queue {
    /// The ACL of items, and of the queue if it has to be created.
    pub fn acl(mut self, acl: Acl) -> Self {
        self.acl = acl.into();
        self
    }

    /// Makes a take fail with `NotAcquired` after this long, rather than waiting for ever.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = Some(wait);
        self
    }

    /// Adds an item.
    pub fn put(&self, data: impl Into<Vec<u8>>) -> Op<'_, PutRequest, ()> {
        self.client.write(
            PutRequest {
                path: self.path.clone(),
                data: data.into(),
                acl: self.acl.clone(),
                ..Default::default()
            },
            drop,
        )
    }

    /// Waits for an item. It goes back if the future or the guard is dropped, or if the session ends.
    pub async fn take(&self) -> Result<Delivery> {
        self.request().granted().await
    }

    /// Asks for an item now, to wait for it later.
    pub fn request(&self) -> Ticket<Item> {
        let wait_ms = self.wait.map(crate::engine::milliseconds);
        self.client
            .engine
            .hold(&TakeRequest { path: self.path.clone(), wait_ms, acl: self.acl.clone() }, identity)
    }

    /// Removes the first item for good, if one is ready. If the reply is dropped, so is the item.
    pub fn pop(&self) -> Op<'_, PopRequest, Option<Item>> {
        self.client.write(PopRequest { path: self.path.clone() }, |popped| popped.item)
    }

    /// How many items it has, and how many consumers wait.
    pub async fn counts(&self) -> Result<ItemCounts> {
        self.client.read(CountItemsRequest { path: self.path.clone() }, identity).await
    }
}

impl Delivery {
    /// Deletes the item. If this fails, another consumer may get it.
    pub async fn acknowledge(self) -> Result<()> {
        self.end_with(|hold| AcknowledgeRequest { hold }).await
    }
}

/// The options of [`Queue::put`].
impl Op<'_, PutRequest, ()> {
    /// Higher goes first. The default is 0.
    pub fn priority(self, priority: u32) -> Self {
        self.with(|request| request.priority = priority)
    }

    /// Keeps the item from consumers for this long.
    pub fn delay(self, delay: Duration) -> Self {
        self.with(|request| request.delay_ms = crate::engine::milliseconds(delay))
    }

    /// Fails with `QueueFull` if the queue has this many items, delayed and taken ones included.
    pub fn bound(self, bound: std::num::NonZeroU32) -> Self {
        self.with(|request| request.bound = bound.get())
    }
}
