//! `Session.Pipeline`: the calls of every service on one stream, carried out in order.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use futures_util::TryStreamExt;
use latchd_core::{Error, RequestId, Zxid};
use latchd_proto::v1::{Calls, Failure, Outcome};
use tokio::time::Instant;
use tonic::Code;

use super::call::{Call, EarlierWait};
use super::channel::Channel;
use super::failure::{IntoFailure, failure};
use super::outbox::Batch;
use super::route::Table;
use super::session_messages::{answer_heartbeats, attach_stream, validity};
use super::transport::{Incoming, STREAM_WINDOW, drive, or_refuse, respond_with};
use crate::Context;
use crate::budget::Charge;
use crate::session::Heartbeats;
use crate::share::TimeSlice;

/// After this much, the stream is not read until all is answered, so that one cannot fill the log's queue.
const UNSETTLED_BYTES: usize = 8 << 20;
/// While calls wait, heartbeats are taken from among so many bytes of later ones.
const READ_AHEAD_BYTES: usize = 1 << 20;

pub(super) async fn serve(context: Arc<Context>, table: Arc<Table>, request: Request) -> Response {
    or_refuse(Incoming::accept(context.clone(), request).and_then(|incoming| {
        let channel = incoming.channel()?;
        Ok(respond_with(
            drive(context, channel.clone(), converse(incoming, table, channel)).map_ok(Batch::into_message),
        ))
    }))
}

async fn converse(mut incoming: Incoming, table: Arc<Table>, channel: Arc<Channel>) -> Result<(), Failure> {
    let mut first: Calls = incoming.first().await?;
    match first.session.take() {
        Some(request) => {
            attach_stream(&incoming.context, &channel, request).await.map_err(Error::into_failure)?
        }
        None => channel.send_validity(validity(&channel.link, 0, Default::default())),
    }
    let heartbeats = Heartbeats::default();
    let taking = async {
        let charge = incoming.charge();
        let mut input = Input {
            incoming,
            channel: &channel,
            heartbeats: &heartbeats,
            ahead: VecDeque::new(),
            end: None,
            bytes: 0,
            charge,
        };
        input.accept(first);
        let mut slice = channel.share.time_slice();
        let mut unsettled = 0;
        while let Some((calls, bytes)) = input.next().await? {
            unsettled += bytes;
            let taken = async {
                take(&table, &channel, calls, &mut slice).await.map_err(Error::into_failure)?;
                if unsettled > UNSETTLED_BYTES {
                    channel.settled().await;
                    unsettled = 0;
                }
                Ok::<_, Failure>(())
            };
            tokio::select! {
                biased;
                taken = taken => taken?,
                never = input.read_ahead(bytes) => match never {},
            }
            input.done(bytes);
        }
        channel.settled().await;
        channel.end(Ok(()));
        Ok(())
    };
    tokio::select! {
        biased;
        ended = taking => ended,
        () = channel.follow_members() => Ok(()),
        failure = answer_heartbeats(&heartbeats, &channel) => Err(failure),
    }
}

/// A stream's messages. Others' load may be what a call waits for, so the heartbeats behind it do not wait.
struct Input<'a> {
    incoming: Incoming,
    channel: &'a Channel,
    heartbeats: &'a Heartbeats,
    /// Each with the memory that it takes.
    ahead: VecDeque<(Calls, usize)>,
    end: Option<Result<(), Failure>>,
    /// Of those, and of the one whose calls are being taken.
    bytes: usize,
    charge: Charge,
}

impl Input<'_> {
    fn accept(&mut self, calls: Calls) {
        calls.heartbeat.inspect(|heartbeat| self.heartbeats.ask(heartbeat.id));
        self.channel.session.attachment().inspect(|by| self.channel.link.touch(by.session));
        let size = |call: &latchd_proto::v1::Call| size_of_val(call) + call.method.len() + call.request.len();
        let bytes = size_of::<Calls>()
            + size_of_val(&calls.unsubscribe[..])
            + calls.calls.iter().map(size).sum::<usize>();
        self.bytes += bytes;
        self.charge.set(self.bytes);
        self.ahead.push_back((calls, bytes));
    }

    fn done(&mut self, bytes: usize) {
        self.bytes -= bytes;
        self.charge.set(self.bytes);
    }

    async fn read(&mut self) {
        match self.incoming.next().await {
            Ok(Some(calls)) => self.accept(calls),
            ended => self.end = Some(ended.map(drop)),
        }
    }

    async fn next(&mut self) -> Result<Option<(Calls, usize)>, Failure> {
        if self.ahead.is_empty() && self.end.is_none() {
            self.read().await;
        }
        match self.ahead.pop_front() {
            None => self.end.take().unwrap_or(Ok(())).map(|()| None),
            next => Ok(next),
        }
    }

    async fn read_ahead(&mut self, in_hand: usize) -> std::convert::Infallible {
        while self.end.is_none() && self.bytes - in_hand < READ_AHEAD_BYTES {
            self.read().await;
        }
        // HTTP/2 goes on taking what the caller sends, where nothing can count it.
        self.charge.set(self.bytes + if self.end.is_none() { STREAM_WINDOW as usize } else { 0 });
        std::future::pending().await
    }
}

/// One ReadIndex round serves all the reads of a message.
async fn take(
    table: &Table,
    channel: &Arc<Channel>,
    calls: Calls,
    slice: &mut TimeSlice,
) -> Result<(), Error> {
    slice.resume();
    let arrived = Instant::now();
    let answered_below = RequestId(calls.answered_below);
    let mut fresh = false;
    for asked in &calls.calls {
        slice.share().await;
        if !channel.has_room() {
            channel.room().await;
        }
        if channel.link.is_congested() {
            channel.settled().await;
        }
        let Some(route) = table.get(asked.method.as_str()) else {
            let why = format!("the pipeline has no method {:?}", asked.method);
            channel.refuse(asked.id, failure(Code::Unimplemented, "NO_METHOD", Outcome::Rejected, why));
            continue;
        };
        let resume_after = (asked.resume_after != 0).then_some(Zxid(asked.resume_after));
        let earlier_wait = EarlierWait { waited_ms: asked.waited_ms, was_granted: asked.was_granted };
        let alone = route.call(channel, asked.id, &asked.request, arrived);
        let mut call = Call { resume_after, earlier_wait, answered_below, fresh, ..alone };
        route.run(&mut call).await?;
        fresh = call.fresh;
    }
    if !calls.unsubscribe.is_empty() {
        // A stream may still be queued behind a write.
        channel.settled().await;
        calls.unsubscribe.iter().filter_map(|id| channel.forget(*id)).for_each(|call| call.close());
    }
    // A client that never pauses must not keep others off this thread.
    tokio::task::consume_budget().await;
    Ok(())
}
