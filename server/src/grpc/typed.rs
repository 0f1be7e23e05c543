//! A method called by itself, as a generated stub or grpcurl does.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::extract::Request;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use latchd_core::Error;
use latchd_proto::REQUEST_ID_HEADER;
use latchd_proto::v1::reply::Kind;
use latchd_proto::v1::{Failure, Reply};
use tokio::time::Instant;

use super::channel::{Channel, CloseOnDrop};
use super::failure::IntoFailure;
use super::payload::Encoded;
use super::route::{Route, Shape};
use super::session_messages::of_metadata;
use super::transport::{Incoming, drive, or_refuse, respond_in_batches, respond_with};
use crate::Context;

pub(super) async fn serve(context: Arc<Context>, route: Arc<Route>, request: Request) -> Response {
    or_refuse(answer(context, route, request).await)
}

async fn answer(context: Arc<Context>, route: Arc<Route>, request: Request) -> Result<Response, Failure> {
    let mut incoming = Incoming::accept(context.clone(), request)?;
    let request = incoming.first_raw().await?;
    let id = request_id(&incoming)?;
    let channel = incoming.channel()?;
    if let Some(by) = of_metadata(&incoming.headers, &channel.link).await.map_err(Error::into_failure)? {
        channel.bind(by).map_err(Error::into_failure)?;
    }
    if route.shape == Shape::Unary {
        let answer = unary(&context, &route, CloseOnDrop(channel), id, &request).await?;
        return Ok(respond_with(stream::iter([Ok(answer)])));
    }
    let running = channel.clone();
    let output = drive(context, channel.clone(), async move { run(&route, &running, id, &request).await });
    Ok(respond_in_batches(output.map_ok(move |batch| {
        let item = |(reply, response): (Reply, Encoded)| {
            if reply.kind() == Kind::Last {
                channel.end(reply.failure.map_or(Ok(()), Err));
                return None;
            }
            Some(response)
        };
        batch.into_responses().filter_map(item).collect::<Vec<_>>()
    })))
}

async fn unary(
    context: &Context,
    route: &Arc<Route>,
    guard: CloseOnDrop,
    id: u64,
    request: &Bytes,
) -> Result<Encoded, Failure> {
    let CloseOnDrop(channel) = &guard;
    channel.owes_answer.store(true, Ordering::Release);
    run(route, channel, id, request).await?;
    loop {
        let next = tokio::select! {
            biased;
            next = channel.next() => next,
            () = channel.interrupted(context) => continue,
        };
        let replies = next.map_err(|failure| failure.unwrap_or_else(|| Error::NoQuorum.into_failure()))?;
        if let Some((reply, response)) =
            replies.into_responses().find(|(reply, _)| matches!(reply.kind(), Kind::Item | Kind::Last))
        {
            channel.owes_answer.store(false, Ordering::Release);
            return reply.failure.map_or(Ok(response), Err);
        }
    }
}

/// Runs the only call of a channel.
pub(super) async fn run(
    route: &Arc<Route>,
    channel: &Arc<Channel>,
    id: u64,
    request: &Bytes,
) -> Result<(), Failure> {
    route.run(&mut route.call(channel, id, request, Instant::now())).await.map_err(Error::into_failure)
}

fn request_id(incoming: &Incoming) -> Result<u64, Failure> {
    let Some(value) = incoming.headers.get(REQUEST_ID_HEADER) else { return Ok(0) };
    let id = value.to_str().ok().and_then(|text| text.parse().ok());
    id.ok_or_else(|| Error::BadArgument(format!("{REQUEST_ID_HEADER} is not a whole number")).into_failure())
}
