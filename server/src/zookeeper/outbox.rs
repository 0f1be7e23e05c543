//! A connection's replies and events, encoded, in the order in which the client must get them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::BufMut;
use latchd_core::Zxid;

use super::jute::Writer;
use super::op::{Code, Op};
use super::tally::Tally;

/// The largest reply.
pub(super) const REPLY_BYTES: usize = 64 << 20;
/// A client that leaves this much unread is dropped. Only queued reads can pile up so far.
const UNSENT_BYTES: usize = 2 * REPLY_BYTES;
const EVENT_XID: i32 = -1;
const SYNC_CONNECTED: i32 = 3;

/// What a reply needs to know of its request.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub xid: i32,
    pub op: Op,
    pub arrived: Instant,
}

#[derive(Clone, Copy)]
pub(super) enum EventType {
    Created = 1,
    Deleted = 2,
    DataChanged = 3,
    ChildrenChanged = 4,
}

#[derive(Default)]
pub(super) struct Outbox {
    pub bytes: Vec<u8>,
    /// Replies that wait for earlier events, each with the last write that it may show.
    staged: VecDeque<(Zxid, Vec<u8>)>,
    staged_bytes: usize,
    /// Nothing more is added. What is there is still sent.
    pub ended: bool,
    /// Among the bytes, beside any events.
    pub has_reply: bool,
    /// `crst` resets the one, and `srst` the other.
    pub for_connection: Tally,
    pub for_server: Tally,
    pub last_reply: Option<(Ticket, Zxid, Duration)>,
}

impl Outbox {
    /// Adds the reply whose body `body` writes, or the error that it gives. Returns how long the request took.
    pub fn reply(
        &mut self,
        ticket: Ticket,
        zxid: Zxid,
        body: impl FnOnce(&mut Vec<u8>) -> Result<(), Code>,
    ) -> Duration {
        let start = self.bytes.len();
        let mut result = Ok(());
        self.packet(ticket.xid, zxid, Code::Ok, |out| result = body(out));
        if self.bytes.len().saturating_sub(start) > REPLY_BYTES {
            result = Err(Code::BadArguments);
        }
        if let Err(code) = result {
            self.bytes.truncate(start);
            self.ended |= code == Code::ConnectionLoss;
            self.packet(ticket.xid, zxid, code, |_| ());
        }
        self.note_reply(ticket, zxid)
    }

    /// For a reply that was built in another outbox.
    pub fn adopt(&mut self, other: Self, ticket: Ticket, zxid: Zxid) -> Duration {
        self.stage(zxid, other.bytes);
        self.note_reply(ticket, zxid)
    }

    pub fn unsent_bytes(&self) -> usize {
        self.bytes.len() + self.staged_bytes
    }

    pub fn has_staged(&self) -> bool {
        !self.staged.is_empty()
    }

    pub fn stage(&mut self, zxid: Zxid, packets: Vec<u8>) {
        self.staged_bytes += packets.len();
        self.staged.push_back((zxid, packets));
    }

    /// Lets out the staged replies that cannot show this write.
    pub fn release_before(&mut self, unsent: Zxid) {
        while let Some((_, mut packets)) = self.staged.pop_front_if(|(zxid, _)| *zxid < unsent) {
            self.staged_bytes -= packets.len();
            self.has_reply = true;
            if self.bytes.is_empty() && packets.len() > self.bytes.capacity() {
                self.bytes = packets;
            } else {
                self.bytes.append(&mut packets);
            }
        }
    }

    /// Drops all that is unsent, and ends the connection.
    pub fn discard(&mut self) {
        (self.bytes, self.staged, self.staged_bytes) = Default::default();
        self.ended = true;
    }

    pub fn drop_slow_reader(&mut self) {
        metrics::counter!("latchd_connections_refused_total", "reason" => "slow_reader").increment(1);
        self.discard();
    }

    fn note_reply(&mut self, ticket: Ticket, zxid: Zxid) -> Duration {
        self.has_reply = true;
        let took = ticket.arrived.elapsed();
        self.for_connection.note_reply(took);
        self.for_server.note_reply(took);
        self.last_reply = Some((ticket, zxid, took));
        took
    }

    pub fn event(&mut self, kind: EventType, path: &str, zxid: Zxid) {
        self.packet(EVENT_XID, zxid, Code::Ok, |out| {
            out.put_i32(kind as i32);
            out.put_i32(SYNC_CONNECTED);
            out.put_text(path);
        });
        self.for_connection.events += 1;
        self.for_server.events += 1;
    }

    fn packet(&mut self, xid: i32, zxid: Zxid, code: Code, body: impl FnOnce(&mut Vec<u8>)) {
        if self.unsent_bytes() > UNSENT_BYTES {
            self.drop_slow_reader();
        }
        if !self.ended {
            self.bytes.put_frame(|out| {
                out.put_i32(xid);
                out.put_u64(zxid.0);
                out.put_i32(code as i32);
                body(out);
            });
        }
    }
}
