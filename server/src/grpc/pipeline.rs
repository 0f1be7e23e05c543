//! `Session.Pipeline`: the calls of every service on one stream, carried out in order.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use latchd_core::{Error, RequestId, Zxid};
use latchd_proto::v1::{Calls, Failure, Outcome};
use tokio::time::Instant;
use tonic::Code;

use super::call::Call;
use super::channel::Channel;
use super::failure::{IntoFailure, failure};
use super::route::Table;
use super::session_messages::{answer_heartbeats, attach_stream, validity};
use super::transport::{Incoming, drive, or_refuse, respond_with};
use crate::Context;
use crate::session::Heartbeats;
use crate::time_slice::TimeSlice;

/// After this much, the stream is not read until all is answered, so that one cannot fill the log's queue.
const UNSETTLED_BYTES: usize = 8 << 20;

pub(super) async fn serve(context: Arc<Context>, table: Arc<Table>, request: Request) -> Response {
    or_refuse(Incoming::accept(context.clone(), request).and_then(|incoming| {
        let channel = incoming.channel()?;
        Ok(respond_with(drive(context, channel.clone(), converse(incoming, table, channel))))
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
        let mut next = Some(first);
        let mut slice = TimeSlice::new();
        let mut unsettled = 0;
        while let Some(calls) = next {
            calls.heartbeat.inspect(|heartbeat| heartbeats.ask(heartbeat.id));
            unsettled += calls.calls.iter().map(|call| call.request.len()).sum::<usize>();
            take(&table, &channel, calls, &mut slice).await.map_err(Error::into_failure)?;
            if unsettled > UNSETTLED_BYTES {
                channel.settled().await;
                unsettled = 0;
            }
            next = incoming.next().await?;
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
    channel.session.attachment().inspect(|by| channel.link.touch(by.session));
    for asked in &calls.calls {
        slice.share().await;
        if !channel.has_room() {
            channel.room().await;
        }
        let Some(route) = table.get(asked.method.as_str()) else {
            let why = format!("the pipeline has no method {:?}", asked.method);
            channel.refuse(asked.id, failure(Code::Unimplemented, "NO_METHOD", Outcome::Rejected, why));
            continue;
        };
        let resume_after = (asked.resume_after != 0).then_some(Zxid(asked.resume_after));
        let id = asked.id;
        let request = &asked.request[..];
        let metrics = &route.metrics;
        let mut call = Call { channel, id, request, resume_after, answered_below, arrived, fresh, metrics };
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
