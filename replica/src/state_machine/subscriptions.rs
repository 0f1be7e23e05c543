//! Who follows the events of which topic.
//!
//! The apply loop adds one link to the chain of each topic that a write concerns, and wakes those who had read all
//! of it. Each subscriber then reads and encodes in its own time. So a write costs the loop nothing for a subscriber
//! that is behind, and a moment for one that is not.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use latchd_core::{Caller, Event, EventKind, State, Topic};
use parking_lot::Mutex;

use super::audience::Audience;
use super::inbox::{Delivery, Inbox};
use super::journal;
use super::notification::{ChainLink, Contents, Counted, Notification, Write};
use super::topic_map::TopicMap;

struct Subscriber {
    inbox: Arc<Inbox>,
    key: u64,
}

impl Hash for Subscriber {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (Arc::as_ptr(&self.inbox), self.key).hash(hasher);
    }
}

impl PartialEq for Subscriber {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.inbox, &other.inbox) && self.key == other.key
    }
}

impl Eq for Subscriber {}

#[derive(Default)]
struct Chain {
    subscribers: usize,
    /// Those who have read all of it.
    idle: Audience<Subscriber>,
    last: Weak<ChainLink>,
}

pub(crate) struct Subscriptions {
    chains: TopicMap<Chain>,
    pub count: usize,
    /// The links of all chains, oldest first. Most are gone.
    links: VecDeque<Weak<ChainLink>>,
    links_after_sweep: usize,
    bytes: Arc<AtomicUsize>,
    limit: usize,
}

impl Subscriptions {
    pub fn new(limit: usize) -> Self {
        let chains = TopicMap::default();
        Self { chains, count: 0, links: VecDeque::new(), links_after_sweep: 0, bytes: Arc::default(), limit }
    }

    /// What the unread notifications take.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    /// A subscriber adds a topic only once, until it has removed it.
    pub fn add(&mut self, topic: Topic, inbox: &Arc<Inbox>, key: u64) {
        let chain = self.chains.get_or_default(topic);
        chain.idle.insert(Subscriber { inbox: inbox.clone(), key });
        chain.subscribers += 1;
        self.count += 1;
    }

    pub fn remove(&mut self, topic: &Topic, inbox: &Arc<Inbox>, key: u64) {
        let Some(chain) = self.chains.get_mut(topic) else { return };
        chain.idle.remove(&Subscriber { inbox: inbox.clone(), key });
        chain.subscribers -= 1;
        self.count -= 1;
        if chain.subscribers == 0 {
            self.chains.remove(topic);
        }
    }

    /// Moves the subscriber on, in each topic that it still follows.
    pub fn finish(&mut self, inbox: &Arc<Inbox>, delivery: &Delivery, follows: impl Fn(&Topic) -> bool) {
        for link in delivery.links.iter().filter(|link| follows(&link.topic)) {
            let next = link.contents.lock().as_ref().map(|contents| contents.next.clone());
            match (next, self.chains.get_mut(&link.topic)) {
                (Some(Some(next)), _) => inbox.push(delivery.key, next),
                (Some(None), Some(chain)) => {
                    _ = chain.idle.insert(Subscriber { inbox: inbox.clone(), key: delivery.key })
                }
                (Some(None), None) => {}
                // It was dropped meanwhile, and the rest of the chain with it. The next delivery says so.
                (None, _) => inbox.push(delivery.key, link.clone()),
            }
        }
        inbox.set_aside();
        // Its memo may have grown.
        self.drop_oldest();
    }

    /// `state` is as the write left it.
    pub fn publish(&mut self, state: &State, events: &[Event]) {
        if self.count == 0 {
            return;
        }
        let mut concerned = IndexMap::<usize, (Topic, Vec<u32>), RandomState>::default();
        for (index, event) in events.iter().enumerate() {
            self.chains.for_event(event, |kind, path, chain| {
                let entry = concerned.entry(std::ptr::from_ref(chain).addr());
                entry.or_insert_with(|| (kind(path.clone()), Vec::new())).1.push(index as u32);
            });
        }
        if concerned.is_empty() {
            return;
        }
        self.drop_oldest();
        let _counted = Counted::new(events.iter().map(size).sum(), &self.bytes);
        let write = Arc::new(Write { events: events.to_vec(), _counted });
        concerned.into_values().for_each(|(topic, indexes)| self.extend_chain(state, topic, &write, indexes));
    }

    fn extend_chain(&mut self, state: &State, topic: Topic, write: &Arc<Write>, indexes: Vec<u32>) {
        let Some(chain) = self.chains.get_mut(&topic) else { return };
        let server = Caller::SERVER;
        let top = if let Topic::Subtree(top) = &topic { state.view(&server).read(top).ok() } else { None };
        let first_claim = top.and_then(|top| top.wait_queue().first());
        let bytes = size_of::<(ChainLink, Notification, Write)>() + size_of_val(&indexes[..]);
        let notification = Arc::new(Notification {
            first_claim: first_claim.map(|(name, claim)| Box::new((name.into(), claim.clone()))),
            memo: (chain.subscribers > 1).then(OnceLock::new),
            write: write.clone(),
            counted: Counted::new(bytes, &self.bytes),
            indexes,
        });
        let contents = Mutex::new(Some(Contents { notification, next: None }));
        let link = Arc::new(ChainLink { zxid: state.zxid(), topic, contents });
        if let Some(last) = std::mem::replace(&mut chain.last, Arc::downgrade(&link)).upgrade()
            && let Some(last) = &mut *last.contents.lock()
        {
            last.next = Some(link.clone());
        }
        chain.idle.drain(|Subscriber { inbox, key }| inbox.push(key, link.clone()));
        self.links.push_back(Arc::downgrade(&link));
    }

    /// Past the limit, it is the slowest subscribers who lose their events.
    fn drop_oldest(&mut self) {
        let is_too_much = |bytes: &AtomicUsize| bytes.load(Ordering::Relaxed) > self.limit;
        while let Some(oldest) =
            self.links.pop_front_if(|link| link.strong_count() == 0 || is_too_much(&self.bytes))
        {
            drop(oldest.upgrade().and_then(|link| link.contents.lock().take()));
        }
        if self.links.len() > 2 * self.links_after_sweep + 1024 {
            self.links.retain(|link| link.strong_count() > 0);
            self.links_after_sweep = self.links.len();
        }
    }
}

/// Data that the write did not bring is mostly the tree's too, and one write can name it any number of times.
fn size(event: &Event) -> usize {
    let is_new = matches!(event.kind, EventKind::Created | EventKind::DataChanged);
    journal::size(event) - if is_new { 0 } else { event.data.heap_size() }
}
