//! What the engine keeps of a subscription: its unread items, and where it resumes.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::mpsc;

use crate::error::{Error, ErrorKind, Result};

/// With this much unread, the server is told to stop until the consumer has caught up.
const MAX_UNREAD_BYTES: usize = 8 << 20;
/// The most that one state or one change may take.
const MAX_UNFINISHED_BYTES: usize = 1 << 30;

pub(super) enum Delivery {
    Item(Vec<u8>),
    /// The call was dropped because the consumer lagged. This resumes it.
    Paused(Box<Feed>),
    End(Result<()>),
}

pub(super) fn cost(item: &[u8]) -> usize {
    item.len() + size_of::<Delivery>()
}

/// The engine's end of a subscription.
pub struct Feed {
    pub(super) deliveries: mpsc::UnboundedSender<Delivery>,
    pub(super) unread_bytes: Arc<AtomicUsize>,
    pub(super) resume_after: u64,
    /// Items that a resumed call would send again, so they wait for the one with a zxid.
    pub(super) unfinished: Vec<Vec<u8>>,
    pub(super) unfinished_bytes: usize,
}

impl Feed {
    pub fn resume_after(&self) -> u64 {
        self.resume_after
    }

    pub fn forget_unfinished(&mut self) {
        self.unfinished.clear();
        self.unfinished_bytes = 0;
    }

    /// Gives the feed back while it wants more.
    pub fn receive(mut self: Box<Self>, item: &[u8], zxid: u64) -> Option<Box<Self>> {
        // A copy, since a slice would keep the whole message of all calls alive.
        self.unfinished.push(item.to_vec());
        self.unfinished_bytes += cost(item);
        if self.unfinished_bytes > MAX_UNFINISHED_BYTES {
            let message = format!("the watched state is over {} GiB: watch less", MAX_UNFINISHED_BYTES >> 30);
            self.end(Err(Error::rejected(ErrorKind::TooLarge, message)));
            return None;
        }
        if zxid == 0 {
            return Some(self);
        }
        self.resume_after = zxid;
        if self.deliver() > MAX_UNREAD_BYTES {
            drop(self.deliveries.clone().send(Delivery::Paused(self)));
            return None;
        }
        Some(self)
    }

    pub fn end(mut self, result: Result<()>) {
        if result.is_ok() {
            self.deliver();
        }
        drop(self.deliveries.send(Delivery::End(result)));
    }

    /// Returns how much was unread before.
    fn deliver(&mut self) -> usize {
        let unread = self.unread_bytes.fetch_add(mem::take(&mut self.unfinished_bytes), Ordering::Relaxed);
        for item in self.unfinished.drain(..) {
            drop(self.deliveries.send(Delivery::Item(item)));
        }
        unread
    }
}
