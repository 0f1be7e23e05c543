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
use super::routes::Table;
use super::session::{self, Heartbeats};
use super::transport::{Incoming, drive, or_refuse, respond_with};
use crate::Context;

pub(super) async fn serve(context: Arc<Context>, table: Arc<Table>, request: Request) -> Response {
    or_refuse(Incoming::accept(context.clone(), request).and_then(|incoming| {
        let channel = Channel::new(incoming.link()?, incoming.caller.clone());
        Ok(respond_with(drive(context, channel.clone(), converse(incoming, table, channel))))
    }))
}

async fn converse(mut incoming: Incoming, table: Arc<Table>, channel: Arc<Channel>) -> Result<(), Failure> {
    let mut first: Calls = incoming.first().await?;
    match first.session.take() {
        Some(request) => {
            session::open_on(&incoming.context, &channel, request).await.map_err(Error::into_failure)?
        }
        None => channel.send_validity(session::validity(&channel.link, 0, Default::default())),
    }
    let heartbeats = Heartbeats::default();
    let taking = async {
        let mut next = Some(first);
        while let Some(calls) = next {
            calls.heartbeat.inspect(|heartbeat| heartbeats.ask(heartbeat.id));
            take(&table, &channel, calls).await.map_err(Error::into_failure)?;
            next = incoming.next().await?;
        }
        channel.settled().await;
        channel.end(Ok(()));
        Ok(())
    };
    tokio::select! {
        biased;
        ended = taking => ended,
        error = heartbeats.answer(&channel) => Err(error.into_failure()),
    }
}

/// One barrier serves all the reads of a message.
async fn take(table: &Table, channel: &Arc<Channel>, calls: Calls) -> Result<(), Error> {
    let (arrived, answered_below, mut fresh) = (Instant::now(), RequestId(calls.answered_below), false);
    channel.attachment().inspect(|by| channel.link.touch(by.session));
    for asked in &calls.calls {
        if !channel.has_room() {
            channel.room().await;
        }
        let Some(route) = table.get(asked.method.as_str()) else {
            let why = format!("the pipeline has no method {:.100?}", asked.method);
            channel.refuse(asked.id, failure(Code::Unimplemented, "NO_METHOD", Outcome::Rejected, why));
            continue;
        };
        let resume_after = (asked.resume_after != 0).then_some(Zxid(asked.resume_after));
        let (id, request, metrics) = (asked.id, &asked.request[..], &route.metrics);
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
