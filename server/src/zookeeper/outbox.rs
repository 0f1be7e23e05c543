//! A connection's replies and events, encoded, in the order in which the client must get them.

use std::time::{Duration, Instant};

use bytes::BufMut;
use latchd_core::Zxid;

use super::jute::Writer;
use super::op::{Code, Op};
use super::tally::Tally;

/// The largest reply.
pub(super) const REPLY_BYTES: usize = 64 << 20;
/// A client that leaves this much unread is dropped. Only events and queued reads can pile up so far.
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
        if self.bytes.len() > UNSENT_BYTES {
            metrics::counter!("latchd_connections_refused_total", "reason" => "slow_reader").increment(1);
            self.bytes = Vec::new();
            self.ended = true;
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
