//! What one write did to one topic. It is made once, and all who follow the topic share it.

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use latchd_core::{Event, Name, Node, Topic, Zxid};
use parking_lot::Mutex;

/// Bytes that count towards a sum until this is dropped.
pub(super) struct Counted(AtomicUsize, Arc<AtomicUsize>);

impl Counted {
    pub fn new(bytes: usize, sum: &Arc<AtomicUsize>) -> Self {
        sum.fetch_add(bytes, Ordering::Relaxed);
        Self(AtomicUsize::new(bytes), sum.clone())
    }

    pub fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
        self.1.fetch_add(bytes, Ordering::Relaxed);
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.1.fetch_sub(*self.0.get_mut(), Ordering::Relaxed);
    }
}

/// All the events of one write.
pub(super) struct Write {
    pub events: Vec<Event>,
    pub _counted: Counted,
}

pub(super) struct Notification {
    pub write: Arc<Write>,
    /// Those of the write's events that the topic covers.
    pub indexes: Vec<u32>,
    /// That of a subtree's top, right after the write.
    pub first_claim: Option<Box<(Name, Node)>>,
    /// `None` if only one subscriber gets it.
    pub memo: Option<OnceLock<Box<dyn Any + Send + Sync>>>,
    pub counted: Counted,
}

/// A topic's notifications form a chain, of which each subscriber holds the first link that it has not read. So a
/// link goes when the last one has passed it.
pub(super) struct ChainLink {
    pub zxid: Zxid,
    pub topic: Topic,
    /// `None` once it was dropped unread.
    pub contents: Mutex<Option<Contents>>,
}

impl ChainLink {
    pub fn notification(&self) -> Option<Arc<Notification>> {
        Some(self.contents.lock().as_ref()?.notification.clone())
    }
}

pub(super) struct Contents {
    pub notification: Arc<Notification>,
    pub next: Option<Arc<ChainLink>>,
}

/// A long chain would overflow the stack if each link dropped the next.
impl Drop for Contents {
    fn drop(&mut self) {
        while let Some(link) = self.next.take().and_then(Arc::into_inner) {
            self.next = link.contents.into_inner().and_then(|mut contents| contents.next.take());
        }
    }
}
