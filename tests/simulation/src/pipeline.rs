//! Carries the client's pipelined call to the server's gRPC services, with no HTTP/2 between them.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use latchd_client::{Inbound, Outbound, Transport};
use latchd_proto::v1::{Failure, Replies};
use latchd_server::Remote;
use prost::Message;
use tokio_util::task::AbortOnDropHandle;
use tonic::codec::Codec;
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;
use tower::ServiceExt;

use crate::world::network::{self, Socket};

pub const CLIENT_PORT: u16 = 2181;

/// A message of the response, or the status that ends it.
#[derive(Message)]
struct Answer {
    #[prost(message, optional, tag = "1")]
    replies: Option<Replies>,
    #[prost(message, optional, tag = "2")]
    failure: Option<Failure>,
}

pub struct SimulatedTransport;

impl Transport for SimulatedTransport {
    fn pipeline(&self, address: &str, calls: Outbound) -> BoxFuture<'static, Result<Inbound, Status>> {
        let address = address.to_owned();
        Box::pin(async move {
            let socket = Arc::new(network::connect(&address).await?);
            let outbound = socket.clone();
            let sending = AbortOnDropHandle::new(tokio::spawn(calls.into_inner().for_each(move |calls| {
                let length = (calls.encoded_len() as u32).to_be_bytes();
                outbound.send([&[0][..], &length, &calls.encode_to_vec()].concat().into());
                std::future::ready(())
            })));
            let answers = stream::poll_fn(move |context| {
                let _for_as_long_as_it_is_read = &sending;
                socket.poll_receive(context)
            });
            let replies = answers.map(|bytes| {
                let Answer { replies, failure } = Answer::decode(bytes).expect("the network damages nothing");
                replies.ok_or_else(|| failure.unwrap_or_default().into())
            });
            Ok(replies.boxed())
        })
    }
}

pub async fn serve(services: Router) {
    let mut accepted = network::listen(CLIENT_PORT);
    while let Some(socket) = accepted.recv().await {
        let (services, socket) = (services.clone(), Arc::new(socket));
        tokio::spawn(async move {
            if let Err(status) = converse(services, &socket).await {
                socket.send(Answer { replies: None, failure: Some(status.into()) }.encode_to_vec().into());
            }
        });
    }
}

async fn converse(services: Router, socket: &Arc<Socket>) -> Result<(), Status> {
    let inbound = socket.clone();
    let body = stream::poll_fn(move |context| {
        let broken = || io::Error::from(io::ErrorKind::ConnectionReset);
        inbound.poll_receive(context).map(|bytes: Option<Bytes>| Some(bytes.ok_or_else(broken)))
    });
    let request = axum::http::Request::post("/latchd.v1.Session/Pipeline")
        .version(axum::http::Version::HTTP_2)
        .header("content-type", "application/grpc")
        .extension(Remote { address: ([127, 0, 0, 1], 1).into(), certificate: None })
        .body(Body::from_stream(body));
    let Ok(response) = services.oneshot(request.expect("the request is well formed")).await;
    if let Some(refusal) = Status::from_header_map(response.headers()) {
        return Err(refusal);
    }
    let (decoder, code) = (ProstCodec::<(), Replies>::default().decoder(), response.status());
    let mut messages = Streaming::new_response(decoder, response.into_body(), code, None, None);
    while let replies @ Some(_) = messages.message().await? {
        socket.send(Answer { replies, failure: None }.encode_to_vec().into());
    }
    Ok(())
}
