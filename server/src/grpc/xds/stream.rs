//! One ADS stream.
//!
//! It begins only after a ReadIndex round, and ends with an error when its member loses the quorum. So a
//! client is never sent what a member knows while it starts or is cut off, and goes on with the endpoints
//! that it has.

use std::future::pending;
use std::sync::Arc;

use axum::response::Response;
use futures_util::TryStreamExt;
use latchd_core::Error;
use latchd_proto::v1::Failure;
use latchd_proto::v1::reply::Kind::Item;

use super::catalog::Catalog;
use super::monitoring::OpenStream;
use super::request::Request;
use super::resources::Kind;
use super::subscriptions::{Subscriber, Subscriptions};
use crate::grpc::failure::IntoFailure;
use crate::grpc::transport::{Incoming, drive, respond_in_batches};
use crate::socket::GoAway;
use crate::{AccessError, Context};

pub(super) async fn open(
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    request: axum::extract::Request,
) -> Result<Response, Failure> {
    let go_away = request.extensions().get::<GoAway>().cloned();
    let mut incoming = Incoming::accept_before_admission(context.clone(), request)?;
    let first = incoming.first_raw().await?;
    let mut first = Request::decode(first, &incoming.share).await.map_err(Error::into_failure)?;
    if let Some(login) = first.login.take() {
        let caller = Arc::make_mut(&mut incoming.caller);
        context.access.log_in(caller, login.as_bytes()).map_err(AccessError::into_failure)?;
    }
    context.access.admit(&incoming.caller).map_err(AccessError::into_failure)?;

    let confirmed = async {
        let channel = incoming.channel()?;
        channel.link.read_index().await.map_err(Error::into_failure)?;
        Ok::<_, Failure>(channel)
    };
    // A stock client tries again on the same connection for ever. A new one may lead to another member.
    let channel = confirmed.await.inspect_err(|_| go_away.iter().for_each(|GoAway(token)| token.cancel()))?;

    let client = std::mem::take(&mut first.client);
    let subscriber = Subscriber { context: context.clone(), catalog, channel: channel.clone(), client };
    channel.share.spawn_behind_requests(async move {
        let _counted = OpenStream::count();
        tokio::select! {
            biased;
            () = subscriber.channel.ended() => {}
            result = converse(&subscriber, incoming, first) => subscriber.channel.end(result),
        }
    });
    let output = drive(context, channel, pending());
    Ok(respond_in_batches(
        output.map_ok(|batch| batch.into_responses().map(|(_, response)| response).collect::<Vec<_>>()),
    ))
}

async fn converse(subscriber: &Subscriber, mut incoming: Incoming, first: Request) -> Result<(), Failure> {
    let channel = &subscriber.channel;
    let mut types = Kind::ALL.map(|kind| Subscriptions::new(subscriber, kind));
    let [clusters, endpoints] =
        [Kind::Cluster, Kind::Endpoints].map(|kind| types[kind as usize].inbox.clone());
    let mut slice = channel.share.time_slice();
    let mut arrived = Some(first);
    loop {
        if let Some(request) = arrived.take() {
            match &request.kind {
                Ok(kind) => types[*kind as usize].update(request).await.map_err(Error::into_failure)?,
                Err(url) => subscriber.warn(format_args!("asked for {url:?}, which latchd does not serve")),
            }
        }
        for subscriptions in &mut types {
            channel.room_for_events().await;
            if let Some(response) = subscriptions.response().await {
                channel.send(0, Item, &response);
            }
        }
        slice.share().await;
        tokio::select! {
            message = incoming.next_raw() => {
                let Some(message) = message? else { return Ok(()) };
                arrived = Some(Request::decode(message, &channel.share).await.map_err(Error::into_failure)?);
            }
            () = clusters.wake.notified() => {}
            () = endpoints.wake.notified() => {}
        }
        slice.resume();
    }
}
