//! How a stream begins: with what it missed if that is known, and otherwise with a fresh state.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use latchd_core::{Error, Event, EventKind, Topic, Zxid};
use latchd_replica::StateView;

use super::call::{Call, Flow};
use super::channel::Channel;
use super::encodings::{RecentCopies, StateCopy};
use super::feed::{Change, Feed, Start, Variant};
use super::payload::Encoded;
use super::subscription::{Item, Subscription};
use crate::budget::Charge;
use crate::share::LARGE;

/// A reader that takes no page for this long is dropped.
const PAGE_PATIENCE: Duration = Duration::from_secs(60);
/// So often, a reader that takes no page is charged anew for its copy of the state.
const STALL_CHECK: Duration = Duration::from_millis(250);

pub(super) fn start<F: Feed>(call: &Call<'_>, feed: F, recent: &Arc<RecentCopies>) -> Flow {
    let channel = call.channel;
    let request = Request {
        id: call.id,
        bytes: call.request.len(),
        after: call.resume_after.or(feed.resume_after()).filter(|_| !feed.is_adaptive()),
        wants_sign: call.resume_after.is_none(),
    };
    if let Some(ready_at) = call.in_background_since {
        let opening = channel.link.read(|view| request.open(channel, view, feed, Some((recent, ready_at))));
        opening.into_iter().for_each(|opening| opening.send(recent));
        return call.answered();
    }
    match channel.link.read(|view| weight(channel, view, &feed, request.after)) {
        weight @ LARGE.. => Flow::NeedsBackground { weight, is_read: true },
        _ => {
            let recent = recent.clone();
            call.in_order(move |channel, view| {
                request.open(channel, view, feed, None).into_iter().for_each(|opening| opening.send(&recent))
            })
        }
    }
}

fn weight(channel: &Channel, view: &StateView<'_>, feed: &impl Feed, after: Option<Zxid>) -> usize {
    let fresh = feed.weight(view.state().view(&channel.caller));
    match after.and_then(|after| view.changes_after(after)).map(|since| since.len()) {
        // Most of them are not this stream's, and the search is short.
        Some(since @ LARGE..) => LARGE + since / LARGE,
        _ => fresh,
    }
}

struct Request {
    id: u64,
    bytes: usize,
    after: Option<Zxid>,
    /// Whether it is told when it has caught up.
    wants_sign: bool,
}

/// All that a stream must be sent before its events, in the order of these fields.
struct Opening<F> {
    subscription: Arc<Subscription<F>>,
    copy: Arc<StateCopy>,
    next_page: Option<Start>,
    replay: Vec<(Zxid, Event)>,
    last: Vec<Encoded>,
    /// Its events are those after this.
    now: Zxid,
}

impl Request {
    /// A large state may come from a recent copy, if that has the write by which the call was ready.
    fn open<F: Feed>(
        self,
        channel: &Arc<Channel>,
        view: &StateView<'_>,
        feed: F,
        recent: Option<(&Arc<RecentCopies>, Zxid)>,
    ) -> Option<Opening<F>> {
        let opened = Subscription::open(channel, view, self.id, self.bytes, feed);
        let subscription = opened.map_err(|error| channel.finish(self.id, Err::<(), _>(error))).ok()?;
        let mut opening = Opening {
            subscription: subscription.clone(),
            copy: StateCopy::of(view.state()),
            next_page: Some(Start::New),
            replay: Vec::new(),
            last: Vec::new(),
            now: view.state().zxid(),
        };
        if let Some(after) = self.after {
            let resumed =
                subscription.with_open_feed(|feed| opening.resume(feed, view, after, self.wants_sign))?;
            opening.next_page = (!resumed).then_some(Start::AfterGap);
        }
        if let (Some((recent, ready_at)), Some(variant), Some(_)) =
            (recent, &subscription.variant, &opening.next_page)
        {
            opening.share_copy(view, recent, variant, ready_at);
        }
        Some(opening)
    }
}

impl<F: Feed> Opening<F> {
    fn resume(
        &mut self,
        feed: &mut F,
        view: &StateView<'_>,
        after: Zxid,
        wants_sign: bool,
    ) -> Result<bool, Error> {
        // What a restore has undone looks as if it had never changed.
        if after < view.state().restored_at() {
            return Ok(false);
        }
        let tree = view.state().view(&self.subscription.channel.caller);
        if after <= self.now
            && let Some(missed) = feed.missed(tree, after)?
        {
            self.last.extend(missed.iter().map(Encoded::of));
        } else {
            let Some(missed) = view.missed(after, &self.subscription.topics) else { return Ok(false) };
            // An event carries the ACL of its time. If the caller has lost READ since, it gets a fresh state.
            let was_revoked = |event: &Event| {
                if event.may_read(tree.caller()) {
                    tree.find(&event.path).is_err()
                } else {
                    event.kind == EventKind::AclChanged
                }
            };
            if missed.iter().any(|(_, event)| was_revoked(event)) {
                return Ok(false);
            }
            self.replay.extend(missed.into_iter().cloned());
        }
        self.last.extend(feed.caught_up().filter(|_| wants_sign).as_ref().map(Encoded::of));
        Ok(true)
    }

    fn share_copy(
        &mut self,
        view: &StateView<'_>,
        recent: &Arc<RecentCopies>,
        variant: &Variant,
        ready_at: Zxid,
    ) {
        let usable = recent.get(variant).and_then(|copy| {
            let since = view.missed(copy.state.zxid(), &[Topic::Subtree(variant.0.clone())])?;
            let is_fresh = since.first().is_none_or(|(zxid, _)| *zxid > ready_at);
            let has_same_readers = since.iter().all(|(_, event)| event.kind != EventKind::AclChanged);
            (is_fresh && has_same_readers && since.len() <= LARGE).then_some((copy, since))
        });
        let Some((copy, since)) = usable else { return recent.keep(variant.clone(), &self.copy) };
        let topics = &self.subscription.topics;
        self.replay.extend(
            since.into_iter().filter(|(_, event)| topics.iter().any(|topic| topic.covers(event))).cloned(),
        );
        self.copy = copy;
    }

    /// A large state goes on at the reader's pace.
    fn send(self, recent: &RecentCopies) {
        let Some(mut rest) = self.send_some() else { return };
        let channel = rest.subscription.channel.clone();
        let mut upkeep = Upkeep { charge: channel.charge(), readers: recent.readers.clone() };
        channel.share.clone().spawn(async move {
            loop {
                tokio::select! {
                    biased;
                    never = upkeep.follow(&channel, &rest.copy) => match never {},
                    () = channel.room_for_page() => {}
                    () = channel.ended() => return,
                    () = tokio::time::sleep(PAGE_PATIENCE) => return channel.drop_slow_reader(),
                }
                let Some(more) = channel.share.in_background(usize::MAX, || rest.send_some()).await else {
                    return;
                };
                rest = more;
            }
        });
    }

    /// Sends one page, and with the last all the rest.
    fn send_some(mut self) -> Option<Self> {
        let subscription = self.subscription.clone();
        let is_done = subscription.with_feed(|feed| {
            let mut items = Vec::new();
            if let Some(start) = self.next_page.take() {
                let (page, next) = self.page(feed, &start)?;
                self.next_page = next.map(Start::After);
                if self.next_page.is_some() {
                    subscription.send(&(page, None));
                    return Ok(false);
                }
                items.push((page, Some(self.replay.first().map_or(self.now, |(next, _)| Zxid(next.0 - 1)))));
            }
            let replayed = self.replay(feed, &mut items);
            items.extend(ending_at(self.now, std::mem::take(&mut self.last)).filter(|_| replayed.is_ok()));
            subscription.send_and_follow(&items);
            replayed.map(|()| true)
        });
        (is_done == Some(false)).then_some(self)
    }

    fn page(&self, feed: &mut F, start: &Start) -> Result<(Encoded, Option<String>), Error> {
        let channel = &self.subscription.channel;
        if let Some(page) = self.copy.pages.get(start, &channel.caller) {
            return Ok(page);
        }
        let (page, verdicts) =
            self.copy.state.view(&channel.caller).noting_verdicts(|tree| feed.page(tree, start));
        let (page, next) = page.map(|(item, next)| (Encoded::of(&item), next))?;
        if Arc::strong_count(&self.copy) > 1 {
            self.copy.pages.keep(start, verdicts, || (channel.attach(&page), next.clone()));
        }
        Ok((page, next))
    }

    fn replay(&self, feed: &mut F, items: &mut Vec<Item>) -> Result<(), Error> {
        let tree = self.copy.state.view(&self.subscription.channel.caller);
        for write in self.replay.chunk_by(|(a, _), (b, _)| a == b) {
            let events: Vec<_> = write.iter().map(|(_, event)| event).collect();
            let messages =
                self.subscription.encode(feed, tree, Change { events: &events, first_claim: None })?;
            items.extend(ending_at(write[0].0, messages));
        }
        Ok(())
    }
}

/// Counts against a reader what its copy of the state keeps in memory.
struct Upkeep {
    charge: Charge,
    readers: Arc<()>,
}

impl Upkeep {
    async fn follow(&mut self, channel: &Channel, StateCopy { state, .. }: &StateCopy) -> Infallible {
        loop {
            let discarded = channel.link.read(|view| view.state().discarded_bytes());
            // The count starts anew with a snapshot from the leader, which discards everything.
            let since = discarded.checked_sub(state.discarded_bytes()).unwrap_or(u64::MAX);
            // All copies together keep no more than has been discarded since the oldest.
            let readers = Arc::strong_count(&self.readers).saturating_sub(1).max(1) as u64;
            self.charge.set((since / readers).min(state.tree_bytes()) as usize);
            tokio::time::sleep(STALL_CHECK).await;
        }
    }
}

fn ending_at(zxid: Zxid, messages: Vec<Encoded>) -> impl Iterator<Item = Item> {
    let count = messages.len();
    messages
        .into_iter()
        .enumerate()
        .map(move |(index, message)| (message, (index + 1 == count).then_some(zxid)))
}
