//! A unary call that asks for a hold with a lease, and how gRPC encodes what [`crate::session::lease`]
//! decides.
//!
//! All such requests and their grants have the lease's fields under the same numbers, so one pair of types
//! serves.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use latchd_core::Error;
use latchd_proto::v1::{Failure, Outcome};
use prost::Message;
use tokio::time::Instant;
use tonic::Code;

use super::call::Call;
use super::channel::CloseOnDrop;
use super::failure::{IntoFailure, failure};
use super::payload::Encoded;
use super::route::Route;
use super::session_messages::{decode_key, encode_key};
use super::unary;
use crate::Context;
use crate::session;
use crate::session::lease::{HOLD, Secret, Ungranted};

/// So that a secret and a session's key are not taken for each other.
const SECRET_PREFIX: &str = "lease.";

#[derive(Message)]
struct LeaseRequest {
    #[prost(uint32, tag = "15")]
    lease_ms: u32,
}

#[derive(Message)]
struct LeaseGrant {
    #[prost(string, tag = "14")]
    secret: String,
    #[prost(uint32, tag = "15")]
    valid_for_ms: u32,
}

/// A malformed request asks for none, and is left to its handler to refuse.
pub(super) fn length_asked(request: &[u8]) -> Option<Duration> {
    let LeaseRequest { lease_ms } = LeaseRequest::decode(request).ok()?;
    (lease_ms > 0).then(|| Duration::from_millis(lease_ms.into()))
}

/// Such a hold would last as long as the caller's session, whatever `lease_ms` says.
pub(super) fn refuse_in_own_session(call: &Call<'_>) -> Result<(), Error> {
    if length_asked(call.request).is_some() && !call.channel.is_leased.load(Ordering::Relaxed) {
        return Err(Error::BadArgument("`lease_ms` is only for a unary call that has no session".into()));
    }
    Ok(())
}

pub(super) async fn answer(
    context: &Context,
    route: &Arc<Route>,
    guard: CloseOnDrop,
    length: Duration,
    request: &Bytes,
) -> Result<Encoded, Failure> {
    let arrived = Instant::now();
    let CloseOnDrop(channel) = &guard;
    let lease =
        Ungranted::open(context, &channel.link, channel.caller.address, length).await.map_err(refusal)?;
    channel.is_leased.store(true, Ordering::Relaxed);
    channel.bind(lease.attachment()).map_err(refusal)?;
    let Encoded { head, tail } = tokio::select! {
        biased;
        granted = unary::answer(context, route, guard, HOLD.0, request) => granted.map_err(as_loss)?,
        error = lease.keep_alive() => return Err(refusal(error)),
    };
    // The caller counts from when it sent the request.
    let valid_for_ms = valid_for_ms(arrived.elapsed() + length);
    let Secret(key) = lease.hand_over().await.map_err(refusal)?;
    let secret = [SECRET_PREFIX, &encode_key(key)].concat();
    let head = [&LeaseGrant { secret, valid_for_ms }.encode_to_vec(), &head[..]].concat().into();
    Ok(Encoded { head, tail })
}

pub(super) fn valid_for_ms(lasts: Duration) -> u32 {
    session::validity(lasts).as_millis().try_into().unwrap_or(u32::MAX)
}

pub(super) fn decode_secret(secret: &str) -> Result<Secret, Failure> {
    let key = secret.strip_prefix(SECRET_PREFIX).and_then(|key| decode_key(key.as_bytes()).ok());
    let why = "that is not a lease's secret: use the `secret` of the grant";
    key.map(Secret).ok_or_else(|| Error::BadArgument(why.into()).into_failure())
}

pub(super) fn refusal(error: Error) -> Failure {
    as_loss(error.into_failure())
}

/// The caller knows of no session, and has one reason to act on however its lease has ended.
fn as_loss(cause: Failure) -> Failure {
    match cause.reason.as_str() {
        "SESSION_EXPIRED" | "SESSION_MOVED" | "NOT_HOLDER" => {
            failure(Code::Aborted, "LOST", Outcome::Rejected, "lost: the lease has run out or was released")
        }
        _ => cause,
    }
}
