//! gRPC's framing, for handlers that are generic over their messages.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::buf::Chain;
use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode, Version};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use latchd_core::{Caller, Error};
use latchd_proto::MAX_REQUEST_BYTES;
use latchd_proto::v1::{Failure, Outcome};
use latchd_replica::Link;
use parking_lot::Mutex;
use prost::Message;
use tonic::codec::{BufferSettings, CompressionEncoding, DecodeBuf, Decoder};
use tonic::{Code, Status, Streaming};
use tracing::Instrument;

use super::channel::{Channel, CloseOnDrop};
use super::failure::{IntoFailure, failure, shutting_down};
use super::outbox::Batch;
use super::payload::{Encoded, Payload};
use crate::budget::{Account, Charge};
use crate::share::{Share, weight_of_request};
use crate::{AccessError, Context};

/// About what hyper, tonic and a channel keep for any open call.
const CALL_BYTES: usize = 8 << 10;
/// How much a caller may send that its call has not read.
pub(crate) const STREAM_WINDOW: u32 = 4 << 20;
const UNCOMPRESSED: u8 = 0;

/// Leaves messages encoded.
struct Raw;

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    /// Most open streams send only heartbeats.
    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(256, 0)
    }

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}

/// A call that has been let in.
pub(super) struct Incoming {
    pub context: Arc<Context>,
    pub caller: Arc<Caller>,
    pub headers: HeaderMap,
    messages: Streaming<Bytes>,
    /// A long message that waits for its turn. It is kept here, since the wait may be cancelled.
    arrived: Option<Bytes>,
    account: Option<Arc<Account>>,
    pub share: Share,
    /// How much has arrived since the last whole message.
    unread: Arc<Mutex<(usize, Charge)>>,
    /// For a compressed call: its largest message, for which tonic keeps a buffer.
    inflated: Option<(usize, Charge)>,
}

impl Incoming {
    pub fn accept(context: Arc<Context>, request: Request) -> Result<Self, Failure> {
        let incoming = Self::accept_before_admission(context, request)?;
        incoming.context.access.admit(&incoming.caller).map_err(AccessError::into_failure)?;
        Ok(incoming)
    }

    /// For a method whose first message may have a login. It must ask `Access::admit` itself.
    pub fn accept_before_admission(context: Arc<Context>, request: Request) -> Result<Self, Failure> {
        let (parts, body) = request.into_parts();
        let encoding = encoding_of(&parts.headers)?;
        let caller = context.access.logged_in_by_request(&parts).map_err(AccessError::into_failure)?;
        // tonic takes a cancelled stream for one that was closed cleanly, and only that may free a hold.
        let body = body.map_err(|error| Status::unavailable(error.to_string()));
        let account = parts.extensions.get::<Arc<Account>>().cloned();
        let share = parts.extensions.get().cloned().unwrap_or_else(|| context.processors.share());
        let mut charge = account.as_ref().map(Account::charge).unwrap_or_default();
        charge.set(CALL_BYTES);
        let inflated = encoding.and(account.as_ref()).map(|account| (0, account.charge()));
        let unread = Arc::new(Mutex::new((0, charge)));
        let arriving = unread.clone();
        let body = body.map_frame(move |frame| {
            let (bytes, charge) = &mut *arriving.lock();
            *bytes += frame.data_ref().map_or(0, Bytes::len);
            charge.set(CALL_BYTES + *bytes);
            frame
        });
        let messages = Streaming::new_request(Raw, share.paced(body), encoding, Some(MAX_REQUEST_BYTES));
        Ok(Self {
            context,
            caller,
            headers: parts.headers,
            messages,
            arrived: None,
            account,
            share,
            unread,
            inflated,
        })
    }

    pub fn channel(&self) -> Result<Arc<Channel>, Failure> {
        Ok(Channel::new(self.link()?, self.caller.clone(), self.charge(), self.share.clone()))
    }

    pub fn charge(&self) -> Charge {
        self.account.as_ref().map(Account::charge).unwrap_or_default()
    }

    pub fn link(&self) -> Result<Link, Failure> {
        if self.context.stopping.is_cancelled() {
            return Err(shutting_down(Outcome::NotApplied));
        }
        Ok(self.context.replica.link().map_err(Error::into_failure)?.for_client(self.share.client()))
    }

    /// `None` when the caller has closed its side cleanly.
    pub async fn next_raw(&mut self) -> Result<Option<Bytes>, Failure> {
        let message = self.messages.message().await;
        self.unread.lock().0 = 0;
        if let (Some((largest, charge)), Ok(Some(message))) = (&mut self.inflated, &message) {
            *largest = message.len().max(*largest);
            charge.set(*largest);
        }
        message.map_err(|status| match status.code() {
            Code::OutOfRange | Code::ResourceExhausted => {
                Error::TooLarge(format!("the message is larger than the limit of {MAX_REQUEST_BYTES} bytes"))
                    .into_failure()
            }
            _ => status.into(),
        })
    }

    pub async fn next<M: Message + Default>(&mut self) -> Result<Option<M>, Failure> {
        if self.arrived.is_none() {
            self.arrived = self.next_raw().await?;
        }
        self.decode_arrived().await
    }

    async fn decode_arrived<M: Message + Default>(&mut self) -> Result<Option<M>, Failure> {
        if self.arrived.as_deref().and_then(weight_of_request).is_some() {
            self.share.begin_long_turn().await;
        }
        self.arrived.take().map(decode).transpose()
    }

    /// The first message, which must come in good time.
    pub async fn first_raw(&mut self) -> Result<Bytes, Failure> {
        let first = tokio::time::timeout(self.context.settings.limits.handshake, self.next_raw()).await;
        first
            .unwrap_or(Ok(None))?
            .ok_or_else(|| Error::BadArgument("the call sent no request".into()).into_failure())
    }

    pub async fn first<M: Message + Default>(&mut self) -> Result<M, Failure> {
        self.arrived = Some(self.first_raw().await?);
        self.decode_arrived().await.map(Option::unwrap_or_default)
    }
}

fn encoding_of(headers: &HeaderMap) -> Result<Option<CompressionEncoding>, Failure> {
    match headers.get("grpc-encoding").map(HeaderValue::as_bytes) {
        None | Some(b"identity") => Ok(None),
        Some(b"gzip") => Ok(Some(CompressionEncoding::Gzip)),
        Some(b"deflate") => Ok(Some(CompressionEncoding::Deflate)),
        Some(_) => {
            let why = "a request may be compressed with gzip or deflate, and in no other way";
            Err(failure(Code::Unimplemented, "BAD_ENCODING", Outcome::Rejected, why))
        }
    }
}

/// The content type without its parameters.
pub(crate) fn media_type(headers: &HeaderMap) -> Option<&str> {
    headers.get(CONTENT_TYPE)?.to_str().ok()?.split(';').next().map(str::trim)
}

/// No web page can have a browser send a request that passes this to another site, or without TLS at all.
pub(crate) fn is_grpc(request: &Request) -> bool {
    request.version() == Version::HTTP_2
        && matches!(media_type(request.headers()), Some("application/grpc" | "application/grpc+proto"))
}

/// gRPC reports errors under HTTP status 200, which any other client would take for success.
pub(super) async fn refuse_other_protocols(request: Request, next: Next) -> Response {
    if is_grpc(&request) {
        return next.run(request).await;
    }
    let why = "this is a gRPC method: call it over HTTP/2, with the content type application/grpc\n";
    (StatusCode::UNSUPPORTED_MEDIA_TYPE, why).into_response()
}

fn decode<M: Message + Default>(bytes: Bytes) -> Result<M, Failure> {
    M::decode(bytes).map_err(|error| Error::malformed(error).into_failure())
}

/// Each batch has a buffer of its own. tonic's encoder keeps one as large as a call's largest message
/// for as long as the call is open, where no budget sees it.
fn frames<P: Payload>(messages: &[P]) -> impl Iterator<Item = Frame<Bytes>> + use<P> {
    let length = messages.iter().map(|message| size_of::<u8>() + size_of::<u32>() + message.head_len()).sum();
    let mut framed = BytesMut::with_capacity(length);
    let mut tail = Bytes::new();
    for message in messages {
        assert!(tail.is_empty(), "only the last message has a tail");
        tail = message.tail();
        framed.put_u8(UNCOMPRESSED);
        framed.put_u32((message.head_len() + tail.len()) as u32);
        message.put_head(&mut framed);
    }
    [framed.freeze(), tail].into_iter().filter(|bytes| !bytes.is_empty()).map(Frame::data)
}

/// A request of one encoded message, for a caller in this process.
pub(crate) fn request_of(head: Parts, message: Bytes) -> Request {
    let framed = frames(&[Encoded { head: Bytes::new(), tail: message }]).map(Ok::<_, Infallible>);
    Request::from_parts(head, Body::new(StreamBody::new(stream::iter(framed))))
}

/// A message's head and its tail.
pub(crate) type EncodedMessage = Chain<Bytes, Bytes>;

/// Undoes `frames` for a caller in this process, and copies nothing. `None` is the call's clean end.
pub(crate) async fn read_batch(response: &mut Response) -> Result<Option<Vec<EncodedMessage>>, Failure> {
    let Some(mut framed) = read_data(response).await? else { return Ok(None) };
    let mut messages = Vec::new();
    while framed.has_remaining() {
        framed.advance(size_of_val(&UNCOMPRESSED));
        let length = framed.get_u32() as usize;
        let head = framed.split_to(length.min(framed.len()));
        let tail = if head.len() < length { read_data(response).await? } else { None };
        messages.push(head.chain(tail.unwrap_or_default()));
    }
    Ok(Some(messages))
}

async fn read_data(response: &mut Response) -> Result<Option<Bytes>, Failure> {
    let frame = response.frame().await.transpose().map_err(|error| Status::from_error(error.into()))?;
    let status = match frame.map(Frame::into_data) {
        Some(Ok(data)) => return Ok(Some(data)),
        Some(Err(trailers)) => trailers.trailers_ref().and_then(Status::from_header_map),
        None => Status::from_header_map(response.headers()),
    };
    status.filter(|status| status.code() != Code::Ok).map_or(Ok(None), |status| Err(status.into()))
}

fn respond(frames: impl Stream<Item = Result<Frame<Bytes>, Failure>> + Send + 'static) -> Response {
    let with_trailers = stream::unfold(Some(Box::pin(frames)), async |frames| {
        let mut frames = frames?;
        let status = match frames.next().await {
            Some(Ok(frame)) => return Some((Ok(frame), Some(frames))),
            Some(Err(failure)) => Status::from(failure),
            None => Status::ok(""),
        };
        let mut trailers = HeaderMap::new();
        Some((status.add_header(&mut trailers).map(|()| Frame::trailers(trailers)), None))
    });
    ([(CONTENT_TYPE, "application/grpc")], Body::new(StreamBody::new(with_trailers))).into_response()
}

pub(super) fn respond_with<P: Payload + 'static>(
    messages: impl Stream<Item = Result<P, Failure>> + Send + 'static,
) -> Response {
    respond_in_batches(messages.map_ok(|message| [message]))
}

/// The messages of a batch share one frame, which costs far less than one each.
pub(super) fn respond_in_batches<P: Payload + 'static>(
    batches: impl Stream<Item = Result<impl AsRef<[P]>, Failure>> + Send + 'static,
) -> Response {
    respond(batches.map_ok(|batch| stream::iter(frames(batch.as_ref()).map(Ok))).try_flatten())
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
) -> impl Stream<Item = Result<Batch, Failure>> + use<W>
where
    W: Future<Output = Result<(), Failure>> + Send + 'static,
{
    let driven = CloseOnDrop(channel.clone());
    let driving = async move {
        let CloseOnDrop(channel) = &driven;
        tokio::select! {
            biased;
            () = channel.interrupted(&context) => {}
            result = context.stopping.run_until_cancelled(work) => match result {
                Some(Err(failure)) => channel.end(Err(failure)),
                _ => channel.interrupted(&context).await,
            }
        }
    };
    channel.share.spawn(driving.in_current_span());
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
