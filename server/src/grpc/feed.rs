//! Streams of a state and then its changes, which resume without a gap or start afresh.

use std::sync::Arc;

use futures_util::FutureExt;
use latchd_core::{Error, Event, EventKind, State, Topic, Zxid};
use latchd_proto::v1::reply::Kind;
use latchd_replica::{StateView, Watcher};
use parking_lot::Mutex;
use prost::Message;

use super::call::{Call, Flow};
use super::channel::{Channel, OpenCall};

/// What one kind of stream has of its own. It reads the tree as its caller may.
pub(super) trait Feed: Send + 'static {
    type Item: Message;

    fn topics(&self) -> Vec<Topic>;

    /// Where the request itself asks to resume.
    fn resume_after(&self) -> Option<Zxid> {
        None
    }

    /// Tells a caller who asked to resume that the stream has now caught up.
    fn caught_up(&self) -> Option<Self::Item> {
        None
    }

    /// What happened after `zxid`, if the tree alone can tell. Otherwise recent events are replayed
    /// through `changed`, and if those are gone too, the stream starts afresh.
    fn missed(
        &mut self,
        _tree: latchd_core::TreeView<'_>,
        _zxid: Zxid,
    ) -> Result<Option<Vec<Self::Item>>, Error> {
        Ok(None)
    }

    /// The next part of a fresh state, and whether more parts follow.
    fn page(&mut self, tree: latchd_core::TreeView<'_>, start: Start) -> Result<(Self::Item, bool), Error>;

    /// The messages for one write. In a replay the tree is already further on than the events. They can be
    /// far larger than the write, so where there may be many, each is made only when it is asked for.
    fn changed(
        &mut self,
        tree: latchd_core::TreeView<'_>,
        events: &[&Event],
    ) -> Result<impl IntoIterator<Item = Self::Item>, Error>;

    /// Marks the last message of a state or of a write.
    fn seal(_item: &mut Self::Item, _zxid: Zxid) {}

    /// Whether the stream has said all that it will.
    fn is_over(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// The first page of a new stream.
    New,
    /// The first page of a stream that could not resume.
    AfterGap,
    NextPage,
}

struct Subscription<F> {
    channel: Arc<Channel>,
    call: u64,
    request_bytes: usize,
    topics: Vec<Topic>,
    /// `None` once it is closed. Locked after the state, and before the watch table and the channel.
    feed: Mutex<Option<F>>,
}

pub(super) fn start(call: &Call<'_>, feed: impl Feed) -> Flow {
    let id = call.id;
    let after = call.resume_after.or(feed.resume_after());
    let caught_up = feed.caught_up().filter(|_| call.resume_after.is_none() && after.is_some());
    let request_bytes = call.request.len();
    call.in_order(move |channel, view| {
        let subscription = Subscription {
            channel: channel.clone(),
            call: id,
            request_bytes,
            topics: feed.topics(),
            feed: Mutex::new(Some(feed)),
        };
        let subscription = Arc::new(subscription);
        match channel.keep_open(id, subscription.clone()) {
            Ok(()) => subscription.catch_up(view, after, caught_up),
            Err(error) => channel.finish(id, Err::<(), _>(error)),
        }
    })
}

impl<F: Feed> Subscription<F> {
    /// Runs `work` unless the stream is closed, and ends the stream if that fails or was its last.
    fn with_feed<T>(&self, work: impl FnOnce(&mut F) -> Result<T, Error>) -> Option<T> {
        let mut slot = self.feed.lock();
        let feed = slot.as_mut()?;
        let result = match work(feed) {
            Ok(value) if !feed.is_over() => return Some(value),
            result => result.map(drop),
        };
        self.stop(&mut slot);
        self.channel.forget(self.call);
        self.channel.finish(self.call, result);
        None
    }

    fn catch_up(self: &Arc<Self>, view: &StateView<'_>, after: Option<Zxid>, on_resuming: Option<F::Item>) {
        self.with_feed(|feed| {
            let state = view.state();
            let caught_up = match after {
                Some(after) if self.resume(feed, view, after)? => {
                    self.send(on_resuming, Some(state.zxid()));
                    true
                }
                Some(_) => self.send_page(feed, state, Start::AfterGap)?,
                None => self.send_page(feed, state, Start::New)?,
            };
            if caught_up {
                self.topics.iter().for_each(|topic| view.watch(topic.clone(), self.clone()));
            } else {
                tokio::spawn(self.clone().send_rest(state.clone()));
            }
            Ok(())
        });
    }

    fn resume(&self, feed: &mut F, view: &StateView<'_>, after: Zxid) -> Result<bool, Error> {
        let tree = view.state().view(&self.channel.caller);
        let now = view.state().zxid();
        if after <= now
            && let Some(missed) = feed.missed(tree, after)?
        {
            self.send(missed, Some(now));
            return Ok(true);
        }
        let Some(changes) = view.changes_after(after) else { return Ok(false) };
        let ours: Vec<_> =
            changes.filter(|(_, event)| self.topics.iter().any(|topic| topic.covers(event))).collect();
        // An event carries the ACL of its time. If the caller has lost READ since, it gets a fresh state.
        let was_revoked = |event: &Event| {
            if event.may_read(tree.caller()) {
                tree.find(&event.path).is_err()
            } else {
                event.kind == EventKind::AclChanged
            }
        };
        if ours.iter().any(|(_, event)| was_revoked(event)) {
            return Ok(false);
        }
        for write in ours.chunk_by(|(a, _), (b, _)| a == b) {
            let events: Vec<_> = write.iter().map(|(_, event)| event).collect();
            self.send(feed.changed(tree, &events)?, Some(write[0].0));
        }
        Ok(true)
    }

    /// Whether it was the last page.
    fn send_page(&self, feed: &mut F, state: &State, start: Start) -> Result<bool, Error> {
        let (item, more) = feed.page(state.view(&self.channel.caller), start)?;
        self.send([item], (!more).then(|| state.zxid()));
        Ok(!more)
    }

    /// A large state goes out from a copy, at the reader's pace. What changed meanwhile follows.
    async fn send_rest(self: Arc<Self>, state: State) {
        loop {
            tokio::select! {
                () = self.channel.room() => tokio::task::yield_now().await,
                () = self.channel.ended() => return,
            }
            match self.with_feed(|feed| self.send_page(feed, &state, Start::NextPage)) {
                Some(false) => {}
                Some(true) => {
                    return self.channel.link.read(|view| self.catch_up(view, Some(state.zxid()), None));
                }
                None => return,
            }
        }
    }

    fn send(&self, items: impl IntoIterator<Item = F::Item>, complete_up_to: Option<Zxid>) {
        let mut items = items.into_iter().peekable();
        while let Some(mut item) = items.next() {
            let is_last = items.peek().is_none();
            let zxid = complete_up_to.filter(|_| is_last).inspect(|zxid| F::seal(&mut item, *zxid));
            self.channel.send(self.call, Kind::Item, &item, zxid.map_or(0, |zxid| zxid.0));
            // The reader was dropped, so the rest need not be made.
            if !is_last && self.channel.ended().now_or_never().is_some() {
                return;
            }
        }
    }

    fn stop(&self, slot: &mut Option<F>) {
        if slot.take().is_some() {
            self.topics.iter().for_each(|topic| self.channel.link.unwatch(topic, self));
        }
    }
}

impl<F: Feed> Watcher for Subscription<F> {
    fn changed(self: Arc<Self>, view: &StateView<'_>, events: &[&Event]) {
        let state = view.state();
        self.with_feed(|feed| {
            self.send(feed.changed(state.view(&self.channel.caller), events)?, Some(state.zxid()));
            Ok(())
        });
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
        self.request_bytes + self.topics.iter().map(length).sum::<usize>()
    }
}
