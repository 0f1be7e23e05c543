//! tonic's framing, for handlers that are generic over their messages.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::{Buf, BufMut, Bytes};
use futures_util::{Stream, StreamExt, stream};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use http_body_util::BodyExt;
use latchd_core::{Caller, Error};
use latchd_proto::MAX_REQUEST_BYTES;
use latchd_proto::v1::{Failure, Outcome, Replies};
use latchd_replica::Link;
use prost::Message;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBody, EncodeBuf, Encoder};
use tonic::{Code, Status, Streaming};
use tonic_prost::ProstCodec;

use super::channel::{Channel, CloseOnDrop};
use super::failure::{IntoFailure, failure, shutting_down};
use crate::{AccessError, Context, Peer};

/// Leaves messages encoded.
struct Raw;

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}

impl Encoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

/// A call that has been let in.
pub(super) struct Incoming {
    pub context: Arc<Context>,
    pub caller: Arc<Caller>,
    pub headers: HeaderMap,
    messages: Streaming<Bytes>,
}

impl Incoming {
    pub fn accept(context: Arc<Context>, request: Request) -> Result<Self, Failure> {
        let (parts, body) = request.into_parts();
        let peer = parts.extensions.get::<Peer>().expect("the listener names the peer of every request");
        let login =
            |value: &http::HeaderValue| STANDARD.decode(value.as_bytes().strip_prefix(b"Basic ")?).ok();
        let logins: Option<Vec<_>> = parts.headers.get_all(AUTHORIZATION).iter().map(login).collect();
        let malformed = "the authorization metadata is not \"Basic \" and user:password in base64";
        let logins = logins
            .ok_or_else(|| failure(Code::Unauthenticated, "AUTH_FAILED", Outcome::Rejected, malformed))?;
        let caller = context.access.caller(peer, logins).map_err(AccessError::into_failure)?;
        // tonic takes a cancelled stream for one that was closed cleanly, and only that may free a hold.
        let body = body.map_err(|error| Status::unavailable(error.to_string()));
        let messages = Streaming::new_request(Raw, body, None, Some(MAX_REQUEST_BYTES));
        Ok(Self { context, caller, headers: parts.headers, messages })
    }

    pub fn link(&self) -> Result<Link, Failure> {
        if self.context.stopping.is_cancelled() {
            return Err(shutting_down(Outcome::NotApplied));
        }
        self.context.replica.link().map_err(Error::into_failure)
    }

    /// `None` when the caller has closed its side cleanly.
    pub async fn next_raw(&mut self) -> Result<Option<Bytes>, Failure> {
        self.messages.message().await.map_err(|status| match status.code() {
            Code::OutOfRange => {
                Error::TooLarge(format!("the message is larger than the limit of {MAX_REQUEST_BYTES} bytes"))
                    .into_failure()
            }
            _ => status.into(),
        })
    }

    pub async fn next<M: Message + Default>(&mut self) -> Result<Option<M>, Failure> {
        self.next_raw().await?.map(decode).transpose()
    }

    /// The first message, which must come in good time.
    pub async fn first_raw(&mut self) -> Result<Bytes, Failure> {
        let first = tokio::time::timeout(self.context.settings.limits.handshake, self.next_raw()).await;
        first
            .unwrap_or(Ok(None))?
            .ok_or_else(|| Error::BadArgument("the call sent no request".into()).into_failure())
    }

    pub async fn first<M: Message + Default>(&mut self) -> Result<M, Failure> {
        decode(self.first_raw().await?)
    }
}

fn decode<M: Message + Default>(bytes: Bytes) -> Result<M, Failure> {
    M::decode(bytes).map_err(|error| Error::malformed(error).into_failure())
}

fn respond<E>(encoder: E, messages: impl Stream<Item = Result<E::Item, Failure>> + Send + 'static) -> Response
where
    E: Encoder<Error = Status> + Send + 'static,
{
    let messages = messages.map(|message| message.map_err(Status::from));
    let body = EncodeBody::new_server(encoder, messages, None, Default::default(), None);
    ([(http::header::CONTENT_TYPE, "application/grpc")], axum::body::Body::new(body)).into_response()
}

pub(super) fn respond_raw(messages: impl Stream<Item = Result<Bytes, Failure>> + Send + 'static) -> Response {
    respond(Raw, messages)
}

pub(super) fn respond_with<M: Message + 'static>(
    messages: impl Stream<Item = Result<M, Failure>> + Send + 'static,
) -> Response {
    respond(ProstCodec::<M, ()>::default().encoder(), messages)
}

pub(super) fn respond_once(message: impl Message + 'static) -> Response {
    respond_with(stream::iter([Ok(message)]))
}

pub(super) fn or_refuse(response: Result<Response, Failure>) -> Response {
    response.unwrap_or_else(|failure| Status::from(failure).into_http())
}

/// Runs `work` in a task of its own until the channel ends, and gives the channel's output. Either
/// one's end closes the channel, so a reader that never reads keeps no watch alive.
pub(super) fn drive<W>(
    context: Arc<Context>,
    channel: Arc<Channel>,
    work: W,
) -> impl Stream<Item = Result<Replies, Failure>> + use<W>
where
    W: Future<Output = Result<(), Failure>> + Send + 'static,
{
    let driven = CloseOnDrop(channel.clone());
    tokio::spawn(async move {
        let CloseOnDrop(channel) = &driven;
        tokio::select! {
            biased;
            () = channel.interrupted(&context) => {}
            result = context.stopping.run_until_cancelled(work) => match result {
                Some(Err(failure)) => channel.end(Err(failure)),
                _ => channel.interrupted(&context).await,
            }
        }
    });
    stream::unfold(Some(EndOnDrop(channel)), |reading| async move {
        let reading = reading?;
        match reading.0.next().await {
            Ok(replies) => Some((Ok(replies), Some(reading))),
            Err(failure) => Some((Err(failure?), None)),
        }
    })
}

struct EndOnDrop(Arc<Channel>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end(Ok(()));
    }
}
