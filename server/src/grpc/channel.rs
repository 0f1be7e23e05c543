//! Where the replies of one gRPC call go: all of a pipeline's, or the few of a typed call.
//!
//! Replies and watch events are put here from inside the apply loop, so they leave in the order in
//! which they happened.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Poll, Waker};

use bytes::BytesMut;
use foldhash::HashMap;
use latchd_core::{Attachment, Caller, Error, Event};
use latchd_proto::MAX_UNANSWERED_WRITES;
use latchd_proto::v1::reply::Kind;
use latchd_proto::v1::{Failure, Outcome, Replies, Reply, SessionInfo, Validity};
use latchd_replica::{Link, StateView, Watcher};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tonic::Code;

use super::failure::{IntoFailure, failure, shutting_down};
use crate::Context;
use crate::budget::Charge;
use crate::session::Binding;

const MESSAGE_BYTES: usize = 256 << 10;
/// Small replies share a buffer of up to this size.
const SCRATCH_BYTES: usize = 32 << 10;
/// With this much unsent, no more requests are taken.
const PAUSE_BYTES: usize = 4 << 20;
/// Events cannot be paused, so a reader that lets this much pile up is dropped, and must resume.
const SLOW_READER_BYTES: usize = 96 << 20;
/// A read that waits behind a write may turn out large, and cannot be paused once it is queued.
const DEFERRED_READS: usize = 64;
/// About what a channel and its task take, and what each call that stays open adds.
const CHANNEL_BYTES: usize = 8 << 10;
const OPEN_CALL_BYTES: usize = 512;
const REPLY_OVERHEAD: usize = size_of::<Reply>();

/// A call that outlasts its first reply.
pub(super) trait OpenCall: Send + Sync {
    /// Removes its watches. It sends nothing more.
    fn close(&self);

    /// About how much it keeps of its request. It never changes.
    fn kept_bytes(&self) -> usize;

    /// Whether it has logged its own end, and will answer when that is applied.
    fn is_ending(&self) -> bool {
        false
    }
}

/// Why a request is not answered yet.
#[derive(Clone, Copy)]
pub(super) enum Pending {
    Write,
    Read,
}

#[derive(Default)]
struct Outbox {
    session: Option<SessionInfo>,
    validity: Option<Validity>,
    members: Vec<String>,
    replies: VecDeque<Reply>,
    bytes: usize,
    scratch: BytesMut,
    has_written: bool,
    writes: usize,
    reads: usize,
    end: Option<Result<(), Failure>>,
    reader: Option<Waker>,
    open_call_bytes: usize,
    charge: Charge,
}

fn size(call: &Arc<dyn OpenCall>) -> usize {
    OPEN_CALL_BYTES + call.kept_bytes()
}

impl Outbox {
    fn account(&mut self) -> bool {
        self.charge.set(CHANNEL_BYTES + self.bytes + self.open_call_bytes)
    }

    fn has_room(&self) -> bool {
        self.bytes < PAUSE_BYTES && self.writes < MAX_UNANSWERED_WRITES && self.reads < DEFERRED_READS
    }

    fn count(&mut self, pending: Pending) -> &mut usize {
        match pending {
            Pending::Write => &mut self.writes,
            Pending::Read => &mut self.reads,
        }
    }

    fn take(&mut self) -> Option<Replies> {
        let mut bytes = 0;
        let fits = |reply: &&Reply| {
            let fits = bytes < MESSAGE_BYTES;
            let message = reply.failure.as_ref().map_or(0, |failure| failure.message.len());
            bytes += if fits { REPLY_OVERHEAD + reply.response.len() + message } else { 0 };
            fits
        };
        let count = self.replies.iter().take_while(fits).count();
        self.bytes -= bytes;
        self.account();
        let session = self.session.take();
        let validity = self.validity.take();
        let members = std::mem::take(&mut self.members);
        let any = count > 0 || session.is_some() || validity.is_some() || !members.is_empty();
        any.then(|| Replies { session, validity, members, replies: self.replies.drain(..count).collect() })
    }
}

pub(super) struct Channel {
    pub link: Link,
    pub caller: Arc<Caller>,
    pub session: Binding,
    /// The newest request that the session had applied when this stream took it over.
    pub resumed_at: AtomicU64,
    /// It is a unary call's, and has not handed its answer over yet.
    pub owes_answer: AtomicBool,
    outbox: Mutex<Outbox>,
    room: Notify,
    ended: CancellationToken,
    /// `None` once it is closed. Locked after a call's own state and before `outbox`, so a call is closed only
    /// once this is unlocked.
    open: Mutex<Option<HashMap<u64, Arc<dyn OpenCall>>>>,
}

impl Channel {
    pub fn new(link: Link, caller: Arc<Caller>, charge: Charge) -> Arc<Self> {
        let mut outbox = Outbox { charge, ..Outbox::default() };
        outbox.account();
        Arc::new(Self {
            link,
            caller,
            session: Binding::default(),
            resumed_at: AtomicU64::new(0),
            owes_answer: AtomicBool::new(false),
            outbox: Mutex::new(outbox),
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

    /// `zxid` is the point from which a stream can resume, or 0.
    pub fn send(&self, id: u64, kind: Kind, response: &impl Message, zxid: u64) {
        self.put(|outbox| {
            let length = response.encoded_len();
            if outbox.scratch.capacity() < length {
                outbox.scratch = BytesMut::with_capacity(length.max((outbox.bytes / 2).min(SCRATCH_BYTES)));
            }
            response.encode_raw(&mut outbox.scratch);
            let response = outbox.scratch.split().freeze();
            if length > SCRATCH_BYTES {
                // What is left of the buffer would keep all of it, uncounted, after the reply has gone.
                outbox.scratch = BytesMut::new();
            }
            outbox.bytes += REPLY_OVERHEAD + length;
            outbox.replies.push_back(Reply { id, kind: kind.into(), response, failure: None, zxid });
        });
    }

    /// Ends one call.
    pub fn finish(&self, id: u64, result: Result<impl Message, Error>) {
        match result {
            Ok(response) => self.send(id, Kind::Last, &response, 0),
            Err(error) => self.refuse(id, error.into_failure()),
        }
    }

    pub fn refuse(&self, id: u64, failure: Failure) {
        self.put(|outbox| {
            outbox.bytes += REPLY_OVERHEAD + failure.message.len();
            outbox.replies.push_back(Reply { id, failure: Some(failure), ..Reply::default() });
        });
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

    /// Ends the whole channel, after what it has queued.
    pub fn end(&self, result: Result<(), Failure>) {
        self.put(|outbox| outbox.end = Some(result));
    }

    fn put(&self, change: impl FnOnce(&mut Outbox)) {
        let mut outbox = self.outbox.lock();
        if outbox.end.is_some() {
            return;
        }
        change(&mut outbox);
        if outbox.bytes > SLOW_READER_BYTES || !outbox.account() {
            metrics::counter!("latchd_slow_readers_total").increment(1);
            let why = format!("{} bytes of replies were left unread: connect again and resume", outbox.bytes);
            outbox.end = Some(Err(failure(Code::ResourceExhausted, "SLOW_READER", Outcome::Unknown, why)));
            outbox.replies = VecDeque::new();
            outbox.bytes = 0;
        }
        let reader = outbox.reader.take();
        let ended = outbox.end.is_some();
        drop(outbox);
        reader.into_iter().for_each(Waker::wake);
        if ended {
            self.ended.cancel();
        }
    }

    /// All that is queued, or how the channel ended: `Err(None)` is a clean end.
    pub async fn next(&self) -> Result<Replies, Option<Failure>> {
        poll_fn(|cx| {
            let mut outbox = self.outbox.lock();
            let paused = !outbox.has_room();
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
        self.until(|outbox| outbox.writes + outbox.reads == 0).await;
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
        let outbox = self.outbox.lock();
        outbox.writes + outbox.reads > 0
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
        if paused || outbox.writes + outbox.reads == 0 {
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
        outbox.open_call_bytes += size(call);
        outbox.account();
        Ok(())
    }

    fn give_room_back(&self, call: &Arc<dyn OpenCall>) {
        let mut outbox = self.outbox.lock();
        outbox.open_call_bytes -= size(call);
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

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    fn close(&self) {
        self.end(Ok(()));
        let open = self.open.lock().take();
        open.into_iter().flat_map(HashMap::into_values).for_each(|call| call.close());
        if let Some(topic) = self.session.topic() {
            self.link.unwatch(&topic, self);
        }
    }
}

impl Watcher for Channel {
    fn changed(self: Arc<Self>, view: &StateView<'_>, _: &[&Event]) {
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
