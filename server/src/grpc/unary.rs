//! Waits for the one answer of a unary call.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use latchd_core::Error;
use latchd_proto::v1::Failure;
use latchd_proto::v1::reply::Kind;

use super::channel::CloseOnDrop;
use super::failure::IntoFailure;
use super::payload::Encoded;
use super::route::Route;
use crate::Context;

pub(super) async fn answer(
    context: &Context,
    route: &Arc<Route>,
    guard: CloseOnDrop,
    id: u64,
    request: &Bytes,
) -> Result<Encoded, Failure> {
    let CloseOnDrop(channel) = &guard;
    channel.owes_answer.store(true, Ordering::Release);
    route.run_alone(channel, id, request).await?;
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
