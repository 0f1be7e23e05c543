//! A client of xDS that does only what it is told.

use bytes::Bytes;
use envoy_types::pb::envoy::config::core::v3::{Locality, Node};
use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use envoy_types::pb::google::rpc::Status;
use futures_util::{StreamExt, stream};
use latchd_server::message;
use tokio::sync::mpsc;

use super::h2::{Connection, Replies, framed};

pub const STREAM: &str = "/envoy.service.discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources";
pub const LISTENER: &str = "type.googleapis.com/envoy.config.listener.v3.Listener";
pub const ROUTE: &str = "type.googleapis.com/envoy.config.route.v3.RouteConfiguration";
pub const CLUSTER: &str = "type.googleapis.com/envoy.config.cluster.v3.Cluster";
pub const ENDPOINTS: &str = "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment";

/// One stream. An error is the reason that the server gave.
pub struct Ads {
    requests: mpsc::UnboundedSender<Bytes>,
    replies: Replies,
    /// What the first request asked for.
    names: Vec<String>,
}

pub fn request(type_url: &str, names: &[&str]) -> DiscoveryRequest {
    let resource_names = names.iter().map(|name| name.to_string()).collect();
    message!(DiscoveryRequest { type_url: type_url.into(), resource_names })
}

pub fn in_zone(zone: &str, mut request: DiscoveryRequest) -> DiscoveryRequest {
    let locality = Some(message!(Locality { zone: zone.into() }));
    request.node = Some(message!(Node { locality }));
    request
}

impl Ads {
    pub async fn open(address: &str, first: DiscoveryRequest) -> Result<Self, String> {
        Self::open_on(&mut Connection::open(address).await?, &[], first).await
    }

    pub async fn open_on(
        connection: &mut Connection,
        metadata: &[(&str, &str)],
        first: DiscoveryRequest,
    ) -> Result<Self, String> {
        let (requests, mut later) = mpsc::unbounded_channel();
        let messages = stream::iter([framed(&first)]).chain(stream::poll_fn(move |cx| later.poll_recv(cx)));
        let replies = connection.call_path(STREAM, metadata, messages).await?;
        Ok(Self { requests, replies, names: first.resource_names })
    }

    pub fn send(&self, request: &DiscoveryRequest) {
        drop(self.requests.send(framed(request)));
    }

    /// The next response, which is left unanswered.
    pub async fn receive(&mut self) -> Result<DiscoveryResponse, String> {
        self.replies.message().await
    }

    /// Accepts the response, or rejects it for this reason.
    pub fn answer(&self, response: &DiscoveryResponse, rejection: Option<&str>) {
        self.send(&message!(DiscoveryRequest {
            type_url: response.type_url.clone(),
            resource_names: self.names.clone(),
            response_nonce: response.nonce.clone(),
            error_detail: rejection.map(|why| message!(Status { message: why.into() }))
        }));
    }

    pub async fn accept(&mut self) -> Result<DiscoveryResponse, String> {
        self.receive().await.inspect(|response| self.answer(response, None))
    }
}
