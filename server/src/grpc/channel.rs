//! Where the replies of one gRPC call go: all of a pipeline's, or the few of a typed call.
//!
//! Replies are put here from inside the apply loop, and events by a task that follows it. A reply waits for the events
//! of the writes that it may show, so all leave in the order in which they happened.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use foldhash::HashMap;
use latchd_core::{Attachment, Caller, Error, Zxid};
use latchd_proto::v1::reply::Kind;
use latchd_proto::v1::{Failure, Outcome, Reply, SessionInfo, Validity};
use latchd_replica::{Link, StateView, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tonic::Code;

use super::failure::{IntoFailure, failure, shutting_down};
use super::followers::Followers;
use super::outbox::{Batch, Outbox, Pending, Staged};
use super::payload::{Encoded, Payload};
use crate::Context;
use crate::budget::{Charge, SHAREABLE_BYTES};
use crate::session::Binding;
use crate::share::{LARGE, Share};

/// Replies that were asked for cannot be paused, so a reader that lets this much pile up is dropped.
const SLOW_READER_BYTES: usize = 96 << 20;

/// A call that outlasts its first reply.
pub(super) trait OpenCall: Send + Sync {
    /// Removes its watches. It sends nothing more.
    fn close(&self);

    /// About how much memory it takes, with its watches. It never changes.
    fn kept_bytes(&self) -> usize;

    /// Whether it has logged its own end, and will answer when that is applied.
    fn is_ending(&self) -> bool {
        false
    }
}

pub(super) struct Channel {
    pub link: Link,
    pub caller: Arc<Caller>,
    pub session: Binding,
    pub share: Share,
    /// Set by the first subscription.
    pub followers: OnceLock<Followers>,
    /// The newest request that the session had applied when this stream took it over.
    pub resumed_at: AtomicU64,
    /// It is a unary call's, and has not handed its answer over yet.
    pub owes_answer: AtomicBool,
    /// Its session is a lease's.
    pub is_leased: AtomicBool,
    outbox: Mutex<Outbox>,
    room: Notify,
    ended: CancellationToken,
    /// `None` once it is closed. Locked after a call's own state and before `outbox`, so a call is closed only
    /// once this is unlocked.
    open: Mutex<Option<HashMap<u64, Arc<dyn OpenCall>>>>,
}

impl Channel {
    pub fn new(link: Link, caller: Arc<Caller>, charge: Charge, share: Share) -> Arc<Self> {
        Arc::new(Self {
            link,
            caller,
            session: Binding::default(),
            resumed_at: AtomicU64::new(0),
            owes_answer: AtomicBool::new(false),
            is_leased: AtomicBool::new(false),
            share,
            followers: OnceLock::new(),
            outbox: Mutex::new(Outbox::new(charge)),
            room: Notify::new(),
            ended: CancellationToken::new(),
            open: Mutex::new(Some(HashMap::default())),
        })
    }

    /// From now on the channel acts for the session, and fails when that ends or moves. Only the task that will
    /// close the channel calls this, so the watch is never set after `close` has run.
    pub fn bind(self: &Arc<Self>, by: Attachment) -> Result<(), Error> {
        self.link.read(|view| self.session.bind(view, by, self.clone()))
    }

    pub fn send(&self, id: u64, kind: Kind, response: &impl Payload) {
        let reply = Reply { id, kind: kind.into(), ..Reply::default() };
        if response.head_len() > SHAREABLE_BYTES {
            // The apply loop must not wait for the outbox while this is encoded.
            self.put_reply(reply, &Encoded::of(response));
        } else {
            self.put_reply(reply, response);
        }
    }

    /// Ends one call.
    pub fn finish(&self, id: u64, result: Result<impl Payload, Error>) {
        match result {
            Ok(response) => self.send(id, Kind::Last, &response),
            Err(error) => self.refuse(id, error.into_failure()),
        }
    }

    pub fn refuse(&self, id: u64, failure: Failure) {
        self.put_reply(Reply { id, failure: Some(failure), ..Reply::default() }, &());
    }

    fn put_reply(&self, reply: Reply, response: &impl Payload) {
        self.put(|outbox| {
            let reserved = outbox.reserved.take_if(|(id, _)| *id == reply.id);
            let reply = Staged::Reply(outbox.unsent(reply, response));
            let Some(((_, zxid), followers)) = reserved.zip(self.followers.get()) else {
                return self.in_order(outbox, reply);
            };
            outbox.stage(zxid, reply);
            outbox.release(|zxid| followers.subscriber.inbox.is_read_up_to(zxid));
            self.room.notify_waiters();
        });
    }

    /// The call's reply will be built from a copy of this state.
    pub fn reserve_reply(&self, id: u64, view: &StateView<'_>) {
        self.outbox.lock().reserved = Some((id, view.state().zxid()));
    }

    /// Resolves when no reply is being built from a state before this write.
    pub async fn replied_before(&self, zxid: Zxid) {
        let is_clear = |outbox: &Outbox| outbox.reserved.is_none_or(|(_, shown)| shown >= zxid);
        if !is_clear(&self.outbox.lock()) {
            self.until(is_clear).await;
        }
    }

    /// Adds it behind the events of every write that this member has applied.
    pub fn in_order(&self, outbox: &mut Outbox, item: Staged) {
        match self.followers.get().map(|followers| &followers.subscriber) {
            Some(subscriber) if outbox.has_staged() || !subscriber.inbox.is_read_up_to(subscriber.zxid()) => {
                outbox.stage(subscriber.zxid(), item);
            }
            _ => outbox.push(item),
        }
    }

    pub fn send_session(&self, session: SessionInfo) {
        self.put(|outbox| outbox.session = Some(session));
    }

    pub fn send_validity(&self, validity: Validity) {
        self.put(|outbox| outbox.validity = Some(validity));
    }

    /// Tells of each change of members at once, since all that the client knows may go before its next heartbeat.
    pub async fn follow_members(&self) {
        let mut addresses = self.link.client_addresses();
        while addresses.changed().await.is_ok() {
            let members = addresses.borrow_and_update().clone();
            self.put(|outbox| outbox.members = members);
        }
    }

    /// Ends the whole channel, after the replies that are ready. Those that wait for events are dropped.
    pub fn end(&self, result: Result<(), Failure>) {
        self.put(|outbox| outbox.end = Some(result));
    }

    /// Ends it after all its replies.
    pub fn end_in_order(&self, result: Result<(), Failure>) {
        self.put(|outbox| self.in_order(outbox, Staged::End(result)));
    }

    pub fn drop_slow_reader(&self) {
        self.put(give_up_on_reader);
    }

    /// Changes the outbox, unless the channel has ended.
    pub fn put(&self, change: impl FnOnce(&mut Outbox)) {
        let mut outbox = self.outbox.lock();
        if outbox.end.is_some() {
            return;
        }
        let had_staged = outbox.has_staged();
        change(&mut outbox);
        if outbox.bytes > SLOW_READER_BYTES || !outbox.account() {
            give_up_on_reader(&mut outbox);
        }
        let reader = outbox.reader.take();
        let dropped = outbox.end.is_some().then(|| outbox.take_staged());
        let has_settled = had_staged && !outbox.has_staged();
        drop(outbox);
        reader.into_iter().for_each(Waker::wake);
        if has_settled {
            self.room.notify_waiters();
        }
        if dropped.is_some() {
            self.ended.cancel();
        }
    }

    /// All that is queued, or how the channel ended: `Err(None)` is a clean end.
    pub async fn next(&self) -> Result<Batch, Option<Failure>> {
        poll_fn(|cx| {
            let mut outbox = self.outbox.lock();
            let paused = !(outbox.has_room() && outbox.has_room_for_events() && outbox.has_room_for_page());
            if let Some(replies) = outbox.take() {
                if paused {
                    self.room.notify_waiters();
                }
                return Poll::Ready(Ok(replies));
            }
            outbox.reader = Some(cx.waker().clone());
            outbox.end.clone().map_or(Poll::Pending, |end| Poll::Ready(Err(end.err())))
        })
        .await
    }

    pub fn has_room(&self) -> bool {
        self.outbox.lock().has_room()
    }

    pub async fn room(&self) {
        self.until(Outbox::has_room).await;
    }

    /// Resolves when every request has had its first reply.
    pub async fn settled(&self) {
        self.until(|outbox| !outbox.has_pending() && !outbox.has_staged()).await;
    }

    pub async fn room_for_events(&self) {
        if !self.outbox.lock().has_room_for_events() {
            self.until(Outbox::has_room_for_events).await;
        }
    }

    pub async fn room_for_page(&self) {
        self.until(Outbox::has_room_for_page).await;
    }

    /// A new one, in its connection's account.
    pub fn charge(&self) -> Charge {
        self.outbox.lock().charge.another()
    }

    /// The same message, whose tail counts as this channel's until it is dropped.
    pub fn attach(&self, Encoded { head, tail }: &Encoded) -> Encoded {
        let tail =
            if tail.is_empty() { tail.clone() } else { self.outbox.lock().charge.attach(tail.clone()) };
        Encoded { head: head.clone(), tail }
    }

    async fn until(&self, holds: impl Fn(&Outbox) -> bool) {
        loop {
            let changed = self.room.notified();
            if holds(&self.outbox.lock()) {
                return;
            }
            changed.await;
        }
    }

    pub fn has_pending(&self) -> bool {
        self.outbox.lock().has_pending()
    }

    pub fn begin(&self, pending: Pending) {
        let mut outbox = self.outbox.lock();
        outbox.has_written |= matches!(pending, Pending::Write);
        *outbox.count(pending) += 1;
    }

    pub fn complete(&self, pending: Pending) {
        let mut outbox = self.outbox.lock();
        let paused = !outbox.has_room();
        *outbox.count(pending) -= 1;
        if paused || !outbox.has_pending() {
            self.room.notify_waiters();
        }
    }

    /// A call under an id that is already open takes its place.
    pub fn keep_open(&self, id: u64, call: Arc<dyn OpenCall>) -> Result<(), Error> {
        let replaced = match &mut *self.open.lock() {
            None => Err(Error::NoQuorum),
            Some(open) => self.make_room(&call).map(|()| open.insert(id, call)),
        };
        replaced?.inspect(|call| self.give_room_back(call)).inspect(|call| call.close());
        Ok(())
    }

    fn make_room(&self, call: &Arc<dyn OpenCall>) -> Result<(), Error> {
        let mut outbox = self.outbox.lock();
        let what = "bytes of watches and holds on one stream";
        Error::check_room(what, outbox.open_call_bytes, outbox.charge.watch_limit())?;
        outbox.open_call_bytes += call.kept_bytes();
        outbox.account();
        Ok(())
    }

    fn give_room_back(&self, call: &Arc<dyn OpenCall>) {
        let mut outbox = self.outbox.lock();
        outbox.open_call_bytes -= call.kept_bytes();
        outbox.account();
    }

    pub fn is_ending(&self, id: u64) -> bool {
        let call = self.open.lock().as_ref().and_then(|open| open.get(&id).cloned());
        call.is_some_and(|call| call.is_ending())
    }

    pub fn forget(&self, id: u64) -> Option<Arc<dyn OpenCall>> {
        self.open.lock().as_mut()?.remove(&id).inspect(|call| self.give_room_back(call))
    }

    /// Resolves when the channel has ended, and ends it when this member can serve it no longer.
    pub async fn interrupted(&self, context: &Context) {
        tokio::select! {
            biased;
            () = self.ended.cancelled() => {}
            () = self.link.broken() => self.end(Err(match self.outcome_of_a_cut() {
                Outcome::Unknown => Error::NoQuorum.into_failure(),
                _ => Error::NotReady("it has lost touch with a quorum".into()).into_failure(),
            })),
            () = context.stopping.cancelled() => {
                // A typed write cannot be sent again safely, so it is seen through.
                tokio::select! {
                    () = self.settled() => {}
                    () = self.link.broken() => {}
                }
                self.end(Err(shutting_down(self.outcome_of_a_cut())));
            }
        }
    }

    fn outcome_of_a_cut(&self) -> Outcome {
        if self.outbox.lock().has_written { Outcome::Unknown } else { Outcome::NotApplied }
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    fn close(&self) {
        self.end(Ok(()));
        let open = self.open.lock().take().unwrap_or_default();
        if open.len() > LARGE {
            let mut slice = self.share.time_slice();
            self.share.spawn(async move {
                for call in open.into_values() {
                    call.close();
                    slice.share().await;
                }
            });
        } else {
            open.into_values().for_each(|call| call.close());
        }
        if let Some(topic) = self.session.topic() {
            self.link.unwatch(&topic, self);
        }
    }
}

fn give_up_on_reader(outbox: &mut Outbox) {
    metrics::counter!("latchd_slow_readers_total").increment(1);
    let why = "too many replies and events were left unread: connect again and resume";
    outbox.end = Some(Err(failure(Code::ResourceExhausted, "SLOW_READER", Outcome::Unknown, why)));
    outbox.discard();
}

impl Watcher for Channel {
    fn changed(self: Arc<Self>, view: &StateView<'_>) {
        if let Err(error) = self.session.check(view.state()) {
            self.end(Err(error.into_failure()));
        }
    }
}

/// Closes the channel when it is dropped, which removes all of its watches.
pub(super) struct CloseOnDrop(pub Arc<Channel>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}
