//! A channel's subscriptions, by the keys under which their events come.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use latchd_replica::{Delivery, Subscriber};
use parking_lot::Mutex;

pub(super) trait Follower: Send + Sync {
    /// Comes before each delivery, and gives the weight of what must be sent beside its events.
    fn prepare(&self) -> usize;

    /// Sends the messages for one write, and finishes the delivery or sets it aside.
    fn deliver(&self, delivery: Delivery);
}

pub(super) struct Followers {
    pub subscriber: Subscriber,
    /// A call's id will not do, since a later call may have the same.
    last_key: AtomicU64,
    pub by_key: Mutex<HashMap<u64, Arc<dyn Follower>>>,
}

impl Followers {
    pub fn new(subscriber: Subscriber) -> Self {
        Self { subscriber, last_key: AtomicU64::new(0), by_key: Mutex::default() }
    }

    pub fn fresh_key(&self) -> u64 {
        self.last_key.fetch_add(1, Ordering::Relaxed)
    }
}
