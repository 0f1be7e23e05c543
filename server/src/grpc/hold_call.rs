//! The `Hold` methods: one bidirectional call that is a session and one hold in it.
//!
//! Their messages differ only in the type of field 1, so one pair of types serves them all.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use latchd_core::{Command, Error, HoldId, TakenItems};
use latchd_proto::v1::reply::Kind;
use latchd_proto::v1::{
    AcknowledgeRequest, Asked, Failure, HeartbeatRequest, Release, SessionInfo, SessionRequest, Validity,
    Waiting,
};
use tokio::sync::Notify;

use super::channel::Channel;
use super::failure::IntoFailure;
use super::outbox::Batch;
use super::route::Route;
use super::session_messages::{answer_heartbeats, attach_stream};
use super::transport::{Incoming, drive, or_refuse, respond_with};
use crate::Context;
use crate::session::Heartbeats;

/// Always the same, so that a call that resumes the session finds the hold again.
const REQUEST_ID: u64 = 1;
/// Node's gRPC cancels a call by closing its side and then resetting it. The reset ends the channel
/// within this time, so that is not taken for a clean close.
const RESET_FOLLOWS_WITHIN: Duration = Duration::from_millis(250);

#[derive(prost::Message)]
struct HoldRequest {
    #[prost(bytes = "bytes", optional, tag = "1")]
    request: Option<Bytes>,
    #[prost(message, optional, tag = "2")]
    heartbeat: Option<HeartbeatRequest>,
    #[prost(message, optional, tag = "3")]
    release: Option<Release>,
    #[prost(message, optional, tag = "4")]
    session: Option<SessionRequest>,
    #[prost(message, optional, tag = "5")]
    acknowledge: Option<AcknowledgeRequest>,
}

#[derive(prost::Message)]
struct HoldResponse {
    #[prost(bytes = "bytes", optional, tag = "1")]
    granted: Option<Bytes>,
    #[prost(message, optional, tag = "2")]
    validity: Option<Validity>,
    #[prost(message, optional, tag = "3")]
    waiting: Option<Waiting>,
    #[prost(message, optional, tag = "4")]
    session: Option<SessionInfo>,
    #[prost(message, optional, tag = "5")]
    asked: Option<Asked>,
}

pub(super) async fn serve(context: Arc<Context>, route: Arc<Route>, request: Request) -> Response {
    or_refuse(Incoming::accept(context.clone(), request).and_then(|incoming| {
        let channel = incoming.channel()?;
        let output = drive(context, channel.clone(), converse(incoming, route, channel.clone()));
        Ok(respond_with(
            output.map_ok(move |replies| stream::iter(events(&channel, replies)).map(Ok)).try_flatten(),
        ))
    }))
}

async fn converse(mut incoming: Incoming, route: Arc<Route>, channel: Arc<Channel>) -> Result<(), Failure> {
    let refuse = |why: &str| Error::BadArgument(why.into()).into_failure();
    let first: HoldRequest = incoming.first().await?;
    let request = first.request.ok_or_else(|| refuse("the first message must say what to hold"))?;
    attach_stream(&incoming.context, &channel, first.session.unwrap_or_default())
        .await
        .map_err(Error::into_failure)?;
    // A long request may wait for a background thread, and the session must live meanwhile.
    let taken = Notify::new();
    let running = route.run_alone(&channel, REQUEST_ID, &request).inspect_ok(|()| taken.notify_one());
    let heartbeats = Heartbeats::default();
    let listening = async {
        while let Some(message) = incoming.next::<HoldRequest>().await? {
            match message {
                HoldRequest { request: Some(_), .. } => return Err(refuse("one call holds one thing")),
                HoldRequest { release: Some(_), .. } => return Ok(()),
                HoldRequest { acknowledge: Some(_), .. } => {
                    return acknowledge(&channel).await.map_err(Error::into_failure);
                }
                HoldRequest { heartbeat, .. } => heartbeats.ask(heartbeat.unwrap_or_default().id),
            }
        }
        // A request that was refused must not end as if it had been released.
        taken.notified().await;
        channel.settled().await;
        tokio::time::sleep(RESET_FOLLOWS_WITHIN).await;
        Ok(())
    };
    tokio::select! {
        biased;
        Err(failure) = running => return Err(failure),
        listened = listening => listened?,
        failure = answer_heartbeats(&heartbeats, &channel) => return Err(failure),
    }
    close_session(&channel, Ok(()));
    Ok(())
}

/// Ends the call's session, and then the call with `result`.
fn close_session(channel: &Arc<Channel>, result: Result<(), Failure>) {
    let Ok(close) = channel.session.close() else { return channel.end(result) };
    let ending = channel.clone();
    channel.link.submit(close, move |_, closed| {
        ending.end(result.and(closed.map(drop).map_err(|failed| failed.error.into_failure())));
    });
}

async fn acknowledge(channel: &Channel) -> Result<(), Error> {
    let by = channel.session.attachment().ok_or(Error::NoSession)?;
    let release = Command::unnumbered_release(by, HoldId(REQUEST_ID), TakenItems::Delete);
    Ok(channel.link.write(release).await.map(drop)?)
}

fn owns_anything(channel: &Channel) -> bool {
    channel
        .session
        .attachment()
        .is_some_and(|by| channel.link.read(|view| view.state().resource_count(by.session) > 0))
}

fn events(channel: &Arc<Channel>, Batch { replies, tail }: Batch) -> Vec<HoldResponse> {
    let session =
        replies.session.map(|session| HoldResponse { session: Some(session), ..Default::default() });
    let validity =
        replies.validity.map(|validity| HoldResponse { validity: Some(validity), ..Default::default() });
    let mut events: Vec<_> = session.into_iter().chain(validity).collect();
    for reply in replies.replies {
        match (reply.kind(), reply.failure) {
            (Kind::Item, _) => events.push(HoldResponse {
                granted: Some([reply.response, tail.clone()].concat().into()),
                ..Default::default()
            }),
            (Kind::Waiting, _) => {
                events.push(HoldResponse { waiting: Some(Waiting {}), ..Default::default() })
            }
            (Kind::Asked, _) => events.push(HoldResponse { asked: Some(Asked {}), ..Default::default() }),
            // The call's own close ended the session.
            (Kind::Last, Some(failure)) if failure.reason == "SESSION_EXPIRED" => {}
            // A holder that lost one node, or whose resume was refused, may be at work under the rest.
            (Kind::Last, Some(failure)) if failure.reason == "LOST" || owns_anything(channel) => {
                channel.end(Err(failure));
            }
            (Kind::Last, failure) => close_session(channel, failure.map_or(Ok(()), Err)),
        }
    }
    events
}
