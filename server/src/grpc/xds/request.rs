//! What latchd takes from a `DiscoveryRequest`.

use std::collections::BTreeSet;

use bytes::Bytes;
use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::DiscoveryRequest;
use envoy_types::pb::google::protobuf::value::Kind::StringValue;
use latchd_core::Error;
use prost::Message;

use super::resources::Kind;
use crate::share::{Share, weight_of_request};

const REQUEST_BYTES: usize = 1 << 20;
const NAMES: usize = 20_000;
/// Of a client's text that is kept for the log.
const SHOWN_CHARACTERS: usize = 500;
/// gRPC's clients cannot add a header to their xDS streams, so a node's metadata may have `user:password`
/// here.
const LOGIN_KEY: &str = "latchd.auth";

pub(super) struct Request {
    /// Only the first request of a stream need have one.
    pub client: Client,
    pub login: Option<String>,
    /// The type's URL, if latchd has no such resources.
    pub kind: Result<Kind, String>,
    pub names: BTreeSet<String>,
    /// That of the last response of this type that the client has seen.
    pub nonce: String,
    /// Why the client rejected that response.
    pub rejection: Option<String>,
}

/// What a client says of itself.
#[derive(Default)]
pub(super) struct Client {
    pub id: String,
    pub zone: String,
}

impl Request {
    pub async fn decode(bytes: Bytes, share: &Share) -> Result<Self, Error> {
        Error::check_size("an xDS request", bytes.len(), REQUEST_BYTES)?;
        let weight = weight_of_request(&bytes).unwrap_or_default();
        let decode = || Self::of(DiscoveryRequest::decode(bytes).map_err(Error::malformed)?);
        share.by_weight(weight, decode).await
    }

    fn of(request: DiscoveryRequest) -> Result<Self, Error> {
        let DiscoveryRequest { node, type_url, resource_names, response_nonce, error_detail, .. } = request;
        if resource_names.len() > NAMES {
            return Err(Error::Limit(format!("an xDS request may name {NAMES} resources")));
        }
        let Node { id, locality, metadata, .. } = node.unwrap_or_default();
        let login = match metadata.unwrap_or_default().fields.remove(LOGIN_KEY).map(|value| value.kind) {
            None => None,
            Some(Some(StringValue(login))) => Some(login),
            Some(_) => {
                return Err(Error::BadArgument(format!("{LOGIN_KEY} must be a string: user:password")));
            }
        };
        let kind = Kind::ALL.into_iter().find(|kind| kind.type_url() == type_url);
        Ok(Self {
            client: Client { id: shortened(&id), zone: shortened(&locality.unwrap_or_default().zone) },
            login,
            kind: kind.ok_or_else(|| shortened(&type_url)),
            names: resource_names.into_iter().collect(),
            nonce: response_nonce,
            rejection: error_detail.map(|status| shortened(&status.message)),
        })
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(SHOWN_CHARACTERS).collect()
}
