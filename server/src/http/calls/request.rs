//! From a request's JSON to its encoded message.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use latchd_core::Error;
use latchd_proto::MAX_REQUEST_BYTES;
use latchd_proto::v1::Failure;
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use super::client::Client;
use crate::budget::Charge;
use crate::grpc::IntoFailure;

/// Room for the largest message in base64.
const MAX_JSON_BYTES: usize = MAX_REQUEST_BYTES * 3 / 2;
/// About what hyper and this module keep for a request that has sent nothing yet.
const REQUEST_BYTES: usize = 8 << 10;
/// About what a parsed message takes for each of its objects that has fields, and for each item.
const OBJECT_BYTES: usize = 1024;
const ITEM_BYTES: usize = 128;

/// The whole body must arrive within `patience`.
pub(super) async fn read(
    client: &Client,
    body: Body,
    kind: MessageDescriptor,
    patience: Duration,
) -> Result<Bytes, Failure> {
    let mut charge = client.charge();
    let late = |_| Err(Error::BadArgument(format!("the request did not arrive within {patience:?}")));
    let arrived = tokio::time::timeout(patience, collect(client, body, &mut charge)).await;
    let json = arrived.unwrap_or_else(late).map_err(Error::into_failure)?;
    client.convert(json.len(), move || encode(&json, kind, charge)).await.map_err(Error::into_failure)
}

async fn collect(client: &Client, body: Body, charge: &mut Charge) -> Result<Vec<u8>, Error> {
    let check = |length| Error::check_size("the request's JSON", length, MAX_JSON_BYTES);
    check(body.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
    let mut body = client.share.paced(body);
    let mut json = Vec::new();
    charge.set(REQUEST_BYTES);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Error::BadArgument(format!("the request broke off: {error}")))?;
        let data = frame.into_data().unwrap_or_default();
        check(json.len() + data.len())?;
        json.extend_from_slice(&data);
        charge.set(REQUEST_BYTES + json.capacity());
    }
    Ok(json)
}

/// An empty body is an empty message. An unknown field is refused, since it is most likely a misspelt one.
fn encode(json: &[u8], kind: MessageDescriptor, mut charge: Charge) -> Result<Bytes, Error> {
    if json.is_empty() {
        return Ok(Bytes::new());
    }
    if !charge.set(json.len() + bytes_when_parsed(json)) {
        return Err(Error::Overloaded);
    }
    let mut parser = serde_json::Deserializer::from_slice(json);
    DynamicMessage::deserialize(kind.clone(), &mut parser)
        .and_then(|message| parser.end().map(|()| message.encode_to_vec().into()))
        .map_err(|error| Error::BadArgument(format!("the body is no {} in JSON: {error}", kind.name())))
}

/// Tiny items take a hundred times their text.
fn bytes_when_parsed(json: &[u8]) -> usize {
    let cost = |byte: &u8| match byte {
        b'{' => OBJECT_BYTES,
        b',' => ITEM_BYTES,
        _ => 2,
    };
    json.iter().map(cost).sum()
}
