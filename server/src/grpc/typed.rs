//! A method called by itself, as a generated stub or grpcurl does.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use futures_util::{TryStreamExt, stream};
use latchd_core::Error;
use latchd_proto::REQUEST_ID_HEADER;
use latchd_proto::v1::reply::Kind;
use latchd_proto::v1::{Failure, Reply};

use super::channel::CloseOnDrop;
use super::failure::IntoFailure;
use super::payload::Encoded;
use super::route::{Route, Shape};
use super::session_messages::of_metadata;
use super::transport::{Incoming, drive, or_refuse, respond_in_batches, respond_with};
use super::{leased_call, unary};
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
    if route.shape != Shape::Stream {
        let channel = CloseOnDrop(channel);
        let may_lease = route.shape == Shape::Leasable && channel.0.session.attachment().is_none();
        let answer = match may_lease.then(|| leased_call::length_asked(&request)).flatten() {
            // Boxed, so that other calls do not pay for its size.
            Some(length) => {
                Box::pin(leased_call::answer(&context, &route, channel, length, &request)).await?
            }
            None => unary::answer(&context, &route, channel, id, &request).await?,
        };
        return Ok(respond_with(stream::iter([Ok(answer)])));
    }
    let running = channel.clone();
    let output =
        drive(context, channel.clone(), async move { route.run_alone(&running, id, &request).await });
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

fn request_id(incoming: &Incoming) -> Result<u64, Failure> {
    let Some(value) = incoming.headers.get(REQUEST_ID_HEADER) else { return Ok(0) };
    let id = value.to_str().ok().and_then(|text| text.parse().ok());
    id.ok_or_else(|| Error::BadArgument(format!("{REQUEST_ID_HEADER} is not a whole number")).into_failure())
}
