//! A channel's unsent replies, and the counts by which it holds its caller back.

use std::collections::VecDeque;
use std::task::Waker;

use bytes::{Bytes, BytesMut};
use latchd_core::Zxid;
use latchd_proto::MAX_UNANSWERED_WRITES;
use latchd_proto::v1::{Failure, Replies, Reply, SessionInfo, Validity};

use super::payload::{Encoded, Payload, WithField};
use crate::budget::{Charge, SHAREABLE_BYTES};

const MESSAGE_BYTES: usize = 256 << 10;
/// With this much unsent, no more requests are taken.
const PAUSE_BYTES: usize = 4 << 20;
/// With this much ready to be sent, further events stay where all subscribers share them.
const EVENT_BYTES: usize = 64 << 10;
/// A read that waits behind a write may turn out large, and cannot be paused once it is queued.
const DEFERRED_READS: usize = 64;
/// About what a channel and its task take.
const CHANNEL_BYTES: usize = 4 << 10;

/// Why a request is not answered yet.
#[derive(Clone, Copy)]
pub(super) enum Pending {
    Write,
    Read,
}

/// A reply, and the end of its response if that is large.
pub(super) struct Unsent(pub Reply, pub Bytes);

impl Unsent {
    fn own_bytes(&self) -> usize {
        size_of::<Self>()
            + self.0.response.len()
            + self.0.failure.as_ref().map_or(0, |failure| failure.message.len())
    }
}

/// What may have to wait for earlier events.
pub(super) enum Staged {
    Reply(Unsent),
    End(Result<(), Failure>),
    /// It runs while the outbox is locked.
    Then(Box<dyn FnOnce() + Send>),
}

/// One message of a pipeline. If it has a tail, that is the end of its only reply.
pub(super) struct Batch {
    pub replies: Replies,
    pub tail: Bytes,
}

impl Batch {
    pub fn into_message(mut self) -> impl Payload {
        const REPLIES: u32 = 2;
        const RESPONSE: u32 = 3;
        let large = self.replies.replies.pop_if(|_| !self.tail.is_empty()).map(|mut reply| {
            let response = Encoded { head: std::mem::take(&mut reply.response), tail: self.tail };
            WithField::new(reply, RESPONSE, Some(response))
        });
        WithField::new(self.replies, REPLIES, large)
    }

    /// Each reply with its whole response, which it then lacks itself.
    pub fn into_responses(self) -> impl Iterator<Item = (Reply, Encoded)> {
        self.replies.replies.into_iter().map(move |mut reply| {
            let response = Encoded { head: std::mem::take(&mut reply.response), tail: self.tail.clone() };
            (reply, response)
        })
    }
}

#[derive(Default)]
pub(super) struct Outbox {
    pub session: Option<SessionInfo>,
    pub validity: Option<Validity>,
    pub members: Vec<String>,
    ready: VecDeque<Unsent>,
    ready_bytes: usize,
    /// Each with the last write that it may show.
    staged: VecDeque<(Zxid, Staged)>,
    /// A call whose reply is being built from the state at this zxid. Later events wait for it.
    pub reserved: Option<(u64, Zxid)>,
    /// Of the ready and the staged, without their tails and with them.
    own_bytes: usize,
    pub bytes: usize,
    /// Small responses share it.
    scratch: BytesMut,
    pub has_written: bool,
    writes: usize,
    reads: usize,
    pub end: Option<Result<(), Failure>>,
    pub reader: Option<Waker>,
    pub open_call_bytes: usize,
    pub charge: Charge,
}

impl Outbox {
    pub fn new(charge: Charge) -> Self {
        let mut outbox = Self { charge, ..Self::default() };
        outbox.account();
        outbox
    }

    /// False if the connection is being dropped.
    pub fn account(&mut self) -> bool {
        self.charge.set(CHANNEL_BYTES + self.own_bytes + self.open_call_bytes)
    }

    pub fn has_room(&self) -> bool {
        self.bytes < PAUSE_BYTES && self.writes < MAX_UNANSWERED_WRITES && self.reads < DEFERRED_READS
    }

    pub fn has_room_for_events(&self) -> bool {
        self.ready_bytes < EVENT_BYTES
    }

    pub fn has_room_for_page(&self) -> bool {
        self.bytes < PAUSE_BYTES / 4
    }

    pub fn has_pending(&self) -> bool {
        self.writes + self.reads > 0
    }

    pub fn has_staged(&self) -> bool {
        !self.staged.is_empty()
    }

    pub fn count(&mut self, pending: Pending) -> &mut usize {
        match pending {
            Pending::Write => &mut self.writes,
            Pending::Read => &mut self.reads,
        }
    }

    /// The reply with this response, counted from now on.
    pub fn unsent(&mut self, reply: Reply, response: &impl Payload) -> Unsent {
        let length = response.head_len();
        if self.scratch.capacity() < length {
            self.scratch = BytesMut::with_capacity(length.max((self.own_bytes / 2).min(SHAREABLE_BYTES)));
        }
        response.put_head(&mut self.scratch);
        let head = self.scratch.split().freeze();
        if length > SHAREABLE_BYTES {
            // What is left of the buffer would keep all of it, uncounted, after the reply has gone.
            self.scratch = BytesMut::new();
        }
        let tail = Some(response.tail()).filter(|tail| !tail.is_empty()).map(|tail| self.charge.attach(tail));
        let unsent = Unsent(Reply { response: head, ..reply }, tail.unwrap_or_default());
        self.own_bytes += unsent.own_bytes();
        self.bytes += unsent.own_bytes() + unsent.1.len();
        unsent
    }

    /// Makes it ready, ahead of all that is staged.
    pub fn push(&mut self, item: Staged) {
        match item {
            _ if self.end.is_some() => {}
            Staged::Reply(unsent) => {
                self.ready_bytes += unsent.own_bytes() + unsent.1.len();
                self.ready.push_back(unsent);
            }
            Staged::End(result) => self.end = Some(result),
            Staged::Then(then) => then(),
        }
    }

    pub fn stage(&mut self, zxid: Zxid, item: Staged) {
        self.staged.insert(self.staged.partition_point(|(other, _)| *other <= zxid), (zxid, item));
    }

    /// Makes ready what is staged, for as long as every event that it may show has been sent.
    pub fn release(&mut self, is_sent_up_to: impl Fn(Zxid) -> bool) {
        while let Some((_, item)) = self.staged.pop_front_if(|(zxid, _)| is_sent_up_to(*zxid)) {
            self.push(item);
        }
    }

    /// For when the channel has ended.
    pub fn take_staged(&mut self) -> VecDeque<(Zxid, Staged)> {
        std::mem::take(&mut self.staged)
    }

    pub fn discard(&mut self) {
        (self.ready, self.ready_bytes, self.own_bytes, self.bytes) = Default::default();
    }

    pub fn take(&mut self) -> Option<Batch> {
        let mut replies = Vec::new();
        let mut tail = Bytes::new();
        let mut bytes = 0;
        while bytes < MESSAGE_BYTES
            && tail.is_empty()
            && let Some(unsent) = self.ready.pop_front_if(|next| next.1.is_empty() || bytes == 0)
        {
            bytes += unsent.own_bytes();
            replies.reserve(if replies.is_empty() { self.ready.len().min(1024) + 1 } else { 0 });
            replies.push(unsent.0);
            tail = unsent.1;
        }
        self.own_bytes -= bytes;
        self.ready_bytes -= bytes + tail.len();
        self.bytes -= bytes + tail.len();
        if self.ready.is_empty() {
            self.ready.shrink_to(64);
        }
        self.account();
        let session = self.session.take();
        let validity = self.validity.take();
        let members = std::mem::take(&mut self.members);
        let any = !replies.is_empty() || session.is_some() || validity.is_some() || !members.is_empty();
        any.then(|| Batch { replies: Replies { session, validity, members, replies }, tail })
    }
}
