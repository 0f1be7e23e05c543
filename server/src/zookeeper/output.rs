//! Puts a connection's events and replies in ZooKeeper's order: a client hears of a change before any reply that shows
//! it, and of a watch before its event.

use std::sync::Arc;

use latchd_core::{Caller, Zxid};
use latchd_replica::Parked;

use super::outbox::Outbox;
use super::watches::ConnectionWatches;

/// So many events are sent on the spot to let a reply through. Past them it is staged.
const EVENTS_BEFORE_A_REPLY: usize = 32;

pub(super) struct Output {
    pub outbox: Outbox,
    pub watches: ConnectionWatches,
    /// Whose permissions decide which events are sent.
    pub caller: Arc<Caller>,
    /// A reply is being built from the state at this zxid, and later events wait for it.
    pub reserved: Option<Zxid>,
    /// With how many of its events are sent.
    in_hand: Option<(Parked, usize)>,
}

impl Output {
    pub fn new(watches: ConnectionWatches, caller: Arc<Caller>) -> Self {
        Self { outbox: Outbox::default(), watches, caller, reserved: None, in_hand: None }
    }

    /// `add` adds packets that may show the write with this zxid.
    pub fn in_order<T>(&mut self, zxid: Zxid, add: impl FnOnce(&mut Self) -> T) -> T {
        self.send_events(EVENTS_BEFORE_A_REPLY);
        let start = self.outbox.bytes.len();
        let must_wait = self.outbox.has_staged() || self.oldest_unsent() <= zxid;
        let result = add(self);
        if must_wait && !self.outbox.ended {
            let packets = self.outbox.bytes.split_off(start);
            self.outbox.stage(zxid, packets);
        }
        result
    }

    /// For a reply that is sent out of turn, since a client may take its zxid to mean that it has seen all up to there.
    pub fn sent_up_to(&self) -> Zxid {
        self.watches.subscriber.zxid().min(Zxid(self.oldest_unsent().0 - 1))
    }

    fn oldest_unsent(&self) -> Zxid {
        self.watches.subscriber.inbox.oldest_unread()
    }

    /// Sends at most so many, with the replies that waited for them. Gives whether more could be sent now.
    pub fn send_events(&mut self, mut most: usize) -> bool {
        loop {
            let oldest = self.oldest_unsent();
            self.outbox.release_before(oldest);
            if oldest == Zxid(u64::MAX)
                || self.outbox.ended
                || self.reserved.is_some_and(|reserved| oldest > reserved)
            {
                return false;
            }
            if most == 0 {
                return true;
            }
            let next = self.in_hand.take().map(|(parked, sent)| (parked.resume(), sent));
            let next = next.or_else(|| Some((self.watches.subscriber.take()?, 0)));
            let Some((delivery, sent)) = next else { return false };
            if delivery.is_lost() {
                self.outbox.drop_slow_reader();
                return false;
            }
            let left = delivery.events(sent).len();
            let count = left.min(most);
            for event in delivery.events(sent).take(count) {
                self.watches.fire(event, delivery.zxid, &self.caller, &mut self.outbox);
            }
            most -= count;
            if count < left {
                self.in_hand = Some((delivery.park(), sent + count));
            } else {
                self.watches.subscriber.finish(&delivery, |topic| self.watches.follows(topic));
            }
        }
    }
}
