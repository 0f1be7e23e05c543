//! One connection's subscriptions to events.

use std::sync::Arc;

use latchd_core::{Topic, Zxid};

use crate::state_machine::{Delivery, Inbox, Local, StateView};

/// Its owner removes each subscription that it has added. None of this needs a view, and all may be done in one.
#[derive(Clone)]
pub struct Subscriber {
    local: Arc<Local>,
    pub inbox: Arc<Inbox>,
}

impl Subscriber {
    pub(crate) fn new(local: Arc<Local>) -> Self {
        Self { local, inbox: Arc::default() }
    }

    /// The topic's events after the view go to the inbox, under this key. It checks no ACL.
    pub fn subscribe(&self, _: &StateView<'_>, topic: Topic, key: u64) {
        self.local.subscriptions.lock().add(topic, &self.inbox, key);
    }

    /// The inbox may still give one more delivery of it.
    pub fn unsubscribe(&self, topic: &Topic, key: u64) {
        self.local.subscriptions.lock().remove(topic, &self.inbox, key);
    }

    pub fn take(&self) -> Option<Delivery> {
        let _publishing = self.local.subscriptions.lock();
        self.inbox.take()
    }

    /// Goes on to the next delivery, in each of this one's topics that it still follows.
    pub fn finish(&self, delivery: &Delivery, follows: impl Fn(&Topic) -> bool) {
        self.local.subscriptions.lock().finish(&self.inbox, delivery, follows);
    }

    /// The last write that this member has applied, and so the last that a reply can show.
    pub fn zxid(&self) -> Zxid {
        self.local.zxid()
    }
}
