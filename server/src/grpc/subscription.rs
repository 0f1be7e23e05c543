//! An open stream of a feed, which sends the messages for each write.

use std::sync::Arc;

use bytes::BytesMut;
use latchd_core::{Error, Topic, TreeView, Zxid};
use latchd_proto::v1::Reply;
use latchd_proto::v1::reply::Kind;
use latchd_replica::{Delivery, Parked, StateView};
use parking_lot::Mutex;

use super::channel::{Channel, OpenCall};
use super::encodings::WriteMemo;
use super::fan_out::{followers_of, weight};
use super::feed::{Change, Feed, Start, Variant};
use super::followers::{Follower, Followers};
use super::outbox::{Outbox, Staged};
use super::payload::{Encoded, Payload};
use crate::share::LARGE;

/// About what one takes beside its request and its paths.
const SUBSCRIPTION_BYTES: usize = 640;
/// Of the messages for one write.
const WRITE_BYTES: usize = 48 << 20;

pub(super) struct Subscription<F> {
    pub channel: Arc<Channel>,
    call: u64,
    key: u64,
    request_bytes: usize,
    pub topics: Vec<Topic>,
    /// As it was when it opened.
    pub variant: Option<Variant>,
    /// Only an adaptive feed has it. Locked after the feed.
    adaptation: Option<Mutex<Adaptation>>,
    /// Until its first state is sent, its events wait here. Locked after the channel.
    held_back: Mutex<Option<Vec<Parked>>>,
    /// `None` unless it is open. Locked after the state, and before the channel.
    feed: Mutex<Option<F>>,
}

#[derive(Default)]
struct Adaptation {
    needs_fresh_state: bool,
    /// The last fresh state had every write up to this.
    shown: Zxid,
}

/// A message of the stream, and the zxid up to which the stream is then complete.
pub(super) type Item = (Encoded, Option<Zxid>);

impl<F: Feed> Subscription<F> {
    /// Its events are those after the view, and are held back until `send_and_follow`.
    pub fn open(
        channel: &Arc<Channel>,
        view: &StateView<'_>,
        call: u64,
        request_bytes: usize,
        mut feed: F,
    ) -> Result<Arc<Self>, Error> {
        let adaptation = feed.is_adaptive().then(|| {
            feed.adapt(view.state().view(&channel.caller));
            Mutex::default()
        });
        let followers = followers_of(channel);
        let subscription = Arc::new(Self {
            channel: channel.clone(),
            call,
            key: followers.fresh_key(),
            request_bytes,
            topics: feed.topics(),
            variant: feed.variant(),
            adaptation,
            held_back: Mutex::new(Some(Vec::new())),
            feed: Mutex::new(None),
        });
        // Locked first, so that a `close` from another thread finds all that it must undo.
        let mut slot = subscription.feed.lock();
        channel.keep_open(call, subscription.clone())?;
        followers.by_key.lock().insert(subscription.key, subscription.clone());
        subscription
            .topics
            .iter()
            .for_each(|topic| followers.subscriber.subscribe(view, topic.clone(), subscription.key));
        *slot = Some(feed);
        drop(slot);
        Ok(subscription)
    }

    fn followers(&self) -> &Followers {
        followers_of(&self.channel)
    }

    /// Runs `work` unless the stream is closed, and ends the stream if that fails or was its last.
    pub fn with_feed<T>(&self, work: impl FnOnce(&mut F) -> Result<T, Error>) -> Option<T> {
        self.run(work, F::is_over)
    }

    /// `with_feed`, for work whose last messages are sent later.
    pub fn with_open_feed<T>(&self, work: impl FnOnce(&mut F) -> Result<T, Error>) -> Option<T> {
        self.run(work, |_| false)
    }

    fn run<T>(&self, work: impl FnOnce(&mut F) -> Result<T, Error>, is_over: fn(&F) -> bool) -> Option<T> {
        let mut slot = self.feed.lock();
        let feed = slot.as_mut()?;
        let result = match work(feed) {
            Ok(value) if !is_over(feed) => return Some(value),
            result => result.map(drop),
        };
        self.stop(&mut slot);
        self.channel.forget(self.call);
        self.channel.finish(self.call, result);
        None
    }

    fn stop(&self, slot: &mut Option<F>) {
        if slot.take().is_some() {
            let followers = self.followers();
            self.topics.iter().for_each(|topic| followers.subscriber.unsubscribe(topic, self.key));
            followers.by_key.lock().remove(&self.key);
        }
    }

    /// A small write can make gigabytes of messages, by touching large nodes again and again. Then the stream is
    /// dropped, and gets a fresh state when it resumes.
    pub fn encode(
        &self,
        feed: &mut F,
        tree: TreeView<'_>,
        change: Change<'_>,
    ) -> Result<Vec<Encoded>, Error> {
        self.encode_all(feed.changed(tree, change)?.into_iter().map(Ok))
    }

    fn encode_all(&self, items: impl Iterator<Item = Result<F::Item, Error>>) -> Result<Vec<Encoded>, Error> {
        let mut messages = Vec::new();
        let mut bytes = 0;
        for item in items {
            let message = Encoded::of(&item?);
            bytes += message.len();
            if bytes > WRITE_BYTES {
                self.channel.drop_slow_reader();
                return Err(Error::Overloaded);
            }
            messages.push(message);
        }
        Ok(messages)
    }

    fn reply(&self, outbox: &mut Outbox, message: &Encoded, complete_up_to: Option<Zxid>) -> Staged {
        let zxid = complete_up_to.map_or(0, |zxid| zxid.0);
        let reply = Reply { id: self.call, kind: Kind::Item.into(), zxid, ..Reply::default() };
        Staged::Reply(outbox.unsent(reply, &Sealed(complete_up_to.and_then(F::seal), message)))
    }

    /// For a part of its first state.
    pub fn send(&self, (message, zxid): &Item) {
        self.channel.put(|outbox| {
            let reply = self.reply(outbox, message, *zxid);
            self.channel.in_order(outbox, reply);
        });
    }

    /// No reply can come between the last of these and the events that were held back.
    pub fn send_and_follow(self: &Arc<Self>, items: &[Item]) {
        let subscription = self.clone();
        let follow = move || {
            let held_back = subscription.held_back.lock().take();
            held_back
                .into_iter()
                .flatten()
                .for_each(|delivery| subscription.followers().subscriber.inbox.put_back(delivery));
        };
        self.channel.put(|outbox| {
            for (message, zxid) in items {
                let reply = self.reply(outbox, message, *zxid);
                self.channel.in_order(outbox, reply);
            }
            self.channel.in_order(outbox, Staged::Then(Box::new(follow)));
        });
    }

    fn send_write(&self, messages: &[Encoded], zxid: Zxid) {
        self.channel.put(|outbox| {
            for (index, message) in messages.iter().enumerate() {
                let reply = self.reply(outbox, message, (index + 1 == messages.len()).then_some(zxid));
                outbox.push(reply);
            }
        });
    }

    fn encode_and_send(&self, tree: TreeView<'_>, delivery: &Delivery, memo: Option<(&WriteMemo, &Variant)>) {
        self.with_feed(|feed| {
            let events: smallvec::SmallVec<_, 4> = delivery.events(0).collect();
            let change = Change { events: &events, first_claim: delivery.first_claim() };
            let (messages, verdicts) = tree.noting_verdicts(|tree| self.encode(feed, tree, change));
            let messages = messages?;
            self.send_write(&messages, delivery.zxid);
            if let Some((memo, variant)) = memo {
                memo.keep(variant, verdicts, || (counted(delivery, messages), delivery.zxid));
            }
            Ok(())
        });
    }

    fn send_events(&self, delivery: &Delivery, variant: Option<&Variant>) {
        let Channel { link, caller, .. } = &*self.channel;
        let memo = variant.and_then(|variant| Some((delivery.memo::<WriteMemo>()?, variant)));
        if let Some((messages, zxid)) = memo.and_then(|(memo, variant)| memo.get(variant, caller)) {
            self.with_feed(|_| {
                self.send_write(&messages, zxid);
                Ok(())
            });
        } else if weight(delivery) >= LARGE {
            self.encode_and_send(link.read(|view| view.state().clone()).view(caller), delivery, memo);
        } else {
            link.read(|view| self.encode_and_send(view.state().view(caller), delivery, memo));
        }
    }

    /// Sends all pages in place of a write's messages, and gives the zxid of the state that they show.
    fn send_fresh_state(&self, delivery: &Delivery) -> Option<Zxid> {
        let Channel { link, caller, .. } = &*self.channel;
        let state = link.read(|view| view.state().clone());
        self.with_feed(|feed| {
            feed.adapt(state.view(caller));
            let key = feed.variant().map(|Variant(top, rest)| Variant(top, format!("state of {rest}")));
            let memo = delivery.memo::<WriteMemo>().zip(key);
            if let Some((messages, zxid)) = memo.as_ref().and_then(|(memo, key)| memo.get(key, caller)) {
                self.send_write(&messages, zxid);
                return Ok(zxid);
            }
            let (messages, verdicts) = state.view(caller).noting_verdicts(|tree| {
                let mut start = Some(Start::AfterGap);
                self.encode_all(std::iter::from_fn(|| {
                    let page = feed.page(tree, &start.take()?);
                    Some(page.map(|(item, next)| {
                        start = next.map(Start::After);
                        item
                    }))
                }))
            });
            let messages = messages?;
            self.send_write(&messages, state.zxid());
            if let Some((memo, key)) = memo {
                memo.keep(&key, verdicts, || (counted(delivery, messages), state.zxid()));
            }
            Ok(state.zxid())
        })
    }

    fn send_adapted(&self, delivery: &Delivery, adaptation: &Mutex<Adaptation>) {
        // Its first state may have ended only after `prepare`.
        self.prepare();
        let Adaptation { needs_fresh_state, shown } = *adaptation.lock();
        if delivery.zxid <= shown {
            return;
        }
        if needs_fresh_state {
            let shown = self.send_fresh_state(delivery).unwrap_or_default();
            *adaptation.lock() = Adaptation { needs_fresh_state: false, shown };
        } else {
            let variant = self.feed.lock().as_ref().and_then(F::variant);
            self.send_events(delivery, variant.as_ref());
        }
    }
}

/// For messages that are kept with the delivery.
fn counted(delivery: &Delivery, messages: Vec<Encoded>) -> Arc<[Encoded]> {
    delivery.count(messages.iter().map(|message| size_of_val(message) + message.len()).sum());
    messages.into()
}

impl<F: Feed> Follower for Subscription<F> {
    fn prepare(&self) -> usize {
        // The pages of its first state must all be of one choice.
        let Some(adaptation) = self.adaptation.as_ref().filter(|_| self.held_back.lock().is_none()) else {
            return 0;
        };
        let weight = self.channel.link.read(|view| {
            let tree = view.state().view(&self.channel.caller);
            self.with_feed(|feed| {
                let mut adaptation = adaptation.lock();
                adaptation.needs_fresh_state |= feed.adapt(tree);
                Ok(if adaptation.needs_fresh_state { feed.weight(tree) } else { 0 })
            })
        });
        weight.unwrap_or(0)
    }

    fn deliver(&self, delivery: Delivery) {
        let subscriber = &self.followers().subscriber;
        if let Some(held_back) = &mut *self.held_back.lock() {
            held_back.push(delivery.park());
            return subscriber.inbox.set_aside();
        }
        match &self.adaptation {
            Some(adaptation) => self.send_adapted(&delivery, adaptation),
            None => self.send_events(&delivery, self.variant.as_ref()),
        }
        // Locked, so that a `close` cannot come between the answer and the table.
        let feed = self.feed.lock();
        subscriber.finish(&delivery, |_| feed.is_some());
    }
}

impl<F: Feed> OpenCall for Subscription<F> {
    fn close(&self) {
        self.stop(&mut self.feed.lock());
    }

    /// A feed keeps its request beside its topics.
    fn kept_bytes(&self) -> usize {
        let length = |topic: &Topic| match topic {
            Topic::Node(path) | Topic::Children(path) | Topic::Subtree(path) => path.as_str().len(),
            Topic::Session(_) | Topic::Hold(..) => 0,
        };
        let variant = self.variant.as_ref().map_or(0, |Variant(_, rest)| rest.len());
        SUBSCRIPTION_BYTES + self.request_bytes + variant + self.topics.iter().map(length).sum::<usize>()
    }
}

/// Some fields that are one stream's own, and then a message that may be shared.
struct Sealed<'a, P>(Option<P>, &'a Encoded);

impl<P: Payload> Payload for Sealed<'_, P> {
    fn head_len(&self) -> usize {
        self.0.as_ref().map_or(0, P::head_len) + self.1.head_len()
    }

    fn put_head(&self, out: &mut BytesMut) {
        self.0.iter().for_each(|own| own.put_head(out));
        self.1.put_head(out);
    }

    fn tail(&self) -> bytes::Bytes {
        self.1.tail()
    }
}
