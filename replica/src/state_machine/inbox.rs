//! The writes that one connection's subscriptions have yet to hear of, oldest first.

use std::any::Any;
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use latchd_core::{Event, Node, Zxid};
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::Notify;

use super::notification::{ChainLink, Notification};

/// Where one subscription is in one topic's chain.
struct Cursor {
    key: u64,
    link: Arc<ChainLink>,
}

/// The greatest is the oldest.
impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.link.zxid, other.key).cmp(&(self.link.zxid, self.key))
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

#[derive(Default)]
struct Unread {
    cursors: BinaryHeap<Cursor>,
    /// That of the delivery that was taken, and is not finished yet.
    in_hand: Option<Zxid>,
}

/// It has one reader, which takes a delivery and finishes it before it takes the next.
pub struct Inbox {
    unread: Mutex<Unread>,
    oldest: AtomicU64,
    /// Notified when it stops being empty.
    pub wake: Notify,
}

impl Default for Inbox {
    fn default() -> Self {
        Self { unread: Mutex::default(), oldest: AtomicU64::new(u64::MAX), wake: Notify::new() }
    }
}

impl Inbox {
    /// Whether every write up to this one has been delivered. A reply that may show it must wait until then.
    pub fn is_read_up_to(&self, zxid: Zxid) -> bool {
        self.oldest_unread() > zxid
    }

    /// The highest zxid if there is none.
    pub fn oldest_unread(&self) -> Zxid {
        Zxid(self.oldest.load(Acquire))
    }

    /// No write may be half published, or it would come in two deliveries.
    pub(crate) fn take(&self) -> Option<Delivery> {
        self.change(|unread| {
            let first = unread.cursors.pop()?;
            let (zxid, key) = (first.link.zxid, first.key);
            unread.in_hand = Some(zxid);
            let mut links = SmallVec::from([first.link]);
            while unread.cursors.peek().is_some_and(|next| (next.link.zxid, next.key) == (zxid, key)) {
                links.extend(unread.cursors.pop().map(|next| next.link));
            }
            Some((zxid, key, links))
        })
        .map(|(zxid, key, links)| Delivery::new(zxid, key, links))
    }

    /// Lets later deliveries pass the one in hand, whose subscription gets no more until it is put back.
    pub fn set_aside(&self) {
        self.change(|unread| unread.in_hand = None);
    }

    pub fn put_back(&self, Parked(delivery): Parked) {
        delivery.links.into_iter().for_each(|link| self.push(delivery.key, link));
    }

    pub(super) fn push(&self, key: u64, link: Arc<ChainLink>) {
        let was_empty = self.change(|unread| {
            unread.cursors.push(Cursor { key, link });
            unread.cursors.len() == 1 && unread.in_hand.is_none()
        });
        if was_empty {
            self.wake.notify_one();
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Unread) -> T) -> T {
        let unread = &mut *self.unread.lock();
        let result = change(unread);
        let zxids = unread.cursors.peek().map(|first| first.link.zxid).into_iter().chain(unread.in_hand);
        self.oldest.store(zxids.min().map_or(u64::MAX, |zxid| zxid.0), Release);
        result
    }
}

/// The events of one write for one subscription, each once and in order.
pub struct Delivery {
    pub zxid: Zxid,
    /// Which subscription of the inbox it is for.
    pub key: u64,
    pub(super) links: SmallVec<Arc<ChainLink>, 1>,
    /// That of the first link. `None` if any is lost.
    first: Option<Arc<Notification>>,
    /// If there are several.
    merged: Option<Vec<u32>>,
}

impl Delivery {
    fn new(zxid: Zxid, key: u64, links: SmallVec<Arc<ChainLink>, 1>) -> Self {
        let notifications: SmallVec<_, 1> = links.iter().filter_map(|link| link.notification()).collect();
        let merged = (notifications.len() > 1).then(|| {
            let mut all: Vec<_> = notifications.iter().flat_map(|each| &each.indexes).copied().collect();
            all.sort_unstable();
            all.dedup();
            all
        });
        let first = notifications.first().filter(|_| notifications.len() == links.len()).cloned();
        Self { zxid, key, links, first, merged }
    }

    /// For one that is kept until a reader goes on, which may be never.
    pub fn park(self) -> Parked {
        Parked(Self { first: None, ..self })
    }

    /// The subscriber fell so far behind that the events were dropped. It must be told, and get nothing more.
    pub fn is_lost(&self) -> bool {
        self.first.is_none()
    }

    /// From the one at position `start`.
    pub fn events(&self, start: usize) -> impl ExactSizeIterator<Item = &Event> {
        let first = self.first.as_ref();
        let events = first.map_or(&[][..], |first| &first.write.events);
        let indexes =
            self.merged.as_ref().or(first.map(|first| &first.indexes)).map_or(&[][..], |all| &all[start..]);
        indexes.iter().map(|index| &events[*index as usize])
    }

    /// For a subtree: the first claim in the wait queue of its top, right after the write.
    pub fn first_claim(&self) -> Option<(&str, &Node)> {
        self.first.as_ref()?.first_claim.as_deref().map(|(name, claim)| (name.as_str(), claim))
    }

    /// A place that all who get these events share, such as for their encoding. `None` if nobody else gets them.
    pub fn memo<T: Any + Default + Send + Sync>(&self) -> Option<&T> {
        let only = self.first.as_ref().filter(|_| self.merged.is_none())?;
        only.memo.as_ref()?.get_or_init(|| Box::new(T::default())).downcast_ref()
    }

    /// For what is put into the memo. It counts with the events, so the slowest subscriber pays for it.
    pub fn count(&self, bytes: usize) {
        self.first.iter().for_each(|first| first.counted.add(bytes));
    }
}

/// A delivery that does not keep its events from being dropped.
pub struct Parked(Delivery);

impl Parked {
    /// It may be lost by now.
    pub fn resume(self) -> Delivery {
        Delivery { first: self.0.links[0].notification(), ..self.0 }
    }
}
