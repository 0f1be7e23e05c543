//! From a typed call's answer to JSON: one object, or a server-sent event for each message.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Buf;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::CONTENT_TYPE;
use latchd_proto::v1::Failure;
use prost_reflect::{DynamicMessage, MessageDescriptor, SerializeOptions};
use tokio::time::{Instant, interval_at, timeout};

use super::client::Client;
use super::error::{CallError, json_of};
use crate::grpc::{EncodedMessage, read_batch};

/// A stream's head waits so long for its first message, so that a refusal has its status. One that resumes
/// may have nothing to send.
const FIRST_MESSAGE_WITHIN: Duration = Duration::from_secs(2);
/// A comment this often keeps proxies from ending a quiet stream, and tells its reader that the member lives.
const COMMENT_EVERY: Duration = Duration::from_secs(15);
/// A script would otherwise find no `value` in a counter that is at zero.
const WITH_DEFAULTS: SerializeOptions = SerializeOptions::new().skip_default_fields(false);

/// What goes before and after a message's JSON.
type Framing = (&'static str, &'static str);

const LINE: Framing = ("", "\n");
const EVENT: Framing = ("data: ", "\n\n");

pub(super) async fn single(
    client: &Client,
    mut answer: Response,
    kind: MessageDescriptor,
) -> Result<Response, CallError> {
    let json = next_text(client, &mut answer, kind, LINE).await?.unwrap_or_default();
    Ok(([(CONTENT_TYPE, "application/json")], json).into_response())
}

pub(super) async fn events(
    client: Client,
    answer: Response,
    kind: MessageDescriptor,
) -> Result<Response, CallError> {
    let mut texts =
        Box::pin(stream::try_unfold((client, answer, kind), async |(client, mut answer, kind)| {
            let text = next_text(&client, &mut answer, kind.clone(), EVENT).await?;
            Ok(text.map(|text| (text, (client, answer, kind))))
        }));
    let first = timeout(FIRST_MESSAGE_WITHIN, texts.try_next()).await.unwrap_or(Ok::<_, Failure>(None))?;
    let as_event = |failure| format!("event: error\ndata: {}\n\n", json_of(&failure)).into();
    let events = stream::iter(first).chain(texts.map(move |text| text.unwrap_or_else(as_event)));
    let quiet = interval_at(Instant::now() + COMMENT_EVERY, COMMENT_EVERY);
    let with_comments = tokio_stream::StreamExt::timeout_repeating(events, quiet)
        .map(|text| Ok::<_, Infallible>(text.unwrap_or_else(|_| b":\n\n".into())));
    // The second header stops nginx from holding events back.
    let head = [("content-type", "text/event-stream"), ("x-accel-buffering", "no")];
    Ok((head, Body::from_stream(with_comments)).into_response())
}

/// The next batch of messages, or `None` at the call's clean end.
async fn next_text(
    client: &Client,
    answer: &mut Response,
    kind: MessageDescriptor,
    framing: Framing,
) -> Result<Option<Vec<u8>>, Failure> {
    let Some(messages) = read_batch(answer).await? else { return Ok(None) };
    // A tail is shared, and counts already.
    let mut charge = client.charge();
    charge.set(messages.iter().map(|message| message.first_ref().len()).sum());
    let bytes = messages.iter().map(Buf::remaining).sum();
    Ok(Some(client.convert(bytes, move || text_of(messages, &kind, framing)).await))
}

fn text_of(messages: Vec<EncodedMessage>, kind: &MessageDescriptor, (before, after): Framing) -> Vec<u8> {
    let mut text = Vec::new();
    for message in messages {
        text.extend_from_slice(before.as_bytes());
        DynamicMessage::decode(kind.clone(), message)
            .expect("a handler answers with its method's message")
            .serialize_with_options(&mut serde_json::Serializer::new(&mut text), &WITH_DEFAULTS)
            .expect("every message of the contract has a form in JSON");
        text.extend_from_slice(after.as_bytes());
    }
    // The connection's account sees only the length.
    text.shrink_to_fit();
    text
}
