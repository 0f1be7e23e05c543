//! Carries unary calls and Hold calls, as a generated stub makes them, with no HTTP/2 between the two sides.
//!
//! Each call has a connection. Its first packet is the head, and each later one a message.

use std::io;

use axum::Router;
use axum::body::Body;
use bytes::{Buf, Bytes};
use futures_util::stream;
use latchd_proto::v1::Failure;
use latchd_proto::{REQUEST_ID_HEADER, SESSION_HEADER};
use latchd_server::Remote;
use prost::Message;
use tokio::sync::mpsc;
use tonic::codec::{DecodeBuf, Decoder};
use tonic::{Status, Streaming};
use tower::ServiceExt;

use crate::world::Machine;
use crate::world::network::{self, Socket};

const PORT: u16 = 2182;

#[derive(Message)]
pub struct Head {
    #[prost(string, tag = "1")]
    pub method: String,
    #[prost(string, optional, tag = "2")]
    pub session: Option<String>,
    #[prost(uint64, optional, tag = "3")]
    pub request_id: Option<u64>,
}

/// A message of the response, or its end: with a failure, or with neither.
#[derive(Message)]
struct Answer {
    #[prost(bytes = "bytes", optional, tag = "1")]
    message: Option<Bytes>,
    #[prost(message, optional, tag = "2")]
    failure: Option<Failure>,
}

/// Dropping it cancels the call.
pub struct Call(Socket);

impl Call {
    pub async fn start(member: Machine, head: Head, first: &impl Message) -> Result<Self, Failure> {
        let call = Self(network::connect(&network::address(member, PORT)).await.map_err(Status::from)?);
        call.0.send(head.encode_to_vec().into());
        call.send(first);
        Ok(call)
    }

    pub fn send(&self, message: &impl Message) {
        let length = (message.encoded_len() as u32).to_be_bytes();
        self.0.send([&[0][..], &length, &message.encode_to_vec()].concat().into());
    }

    /// `None` at a clean end. A failure with no reason comes from the network. Safe to cancel.
    pub async fn next<M: Message + Default>(&self) -> Result<Option<M>, Failure> {
        let packet = self.0.receive().await.ok_or_else(Failure::default)?;
        let Answer { message, failure } = Answer::decode(packet).expect("the network damages nothing");
        failure.map_or(Ok(message.map(|bytes| M::decode(bytes).expect("it is the method's response"))), Err)
    }
}

struct Raw;

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}

pub async fn serve(services: Router) {
    let mut accepted = network::listen(PORT);
    while let Some(socket) = accepted.recv().await {
        tokio::spawn(serve_call(services.clone(), socket));
    }
}

async fn serve_call(services: Router, socket: Socket) {
    let Some(head) = socket.receive().await else { return };
    let (head, (messages, body)) =
        (Head::decode(head).expect("the network damages nothing"), mpsc::unbounded_channel());
    let until_cancelled = async {
        while let Some(message) = socket.receive().await {
            drop(messages.send(message));
        }
    };
    tokio::select! {
        biased;
        () = until_cancelled => {}
        ended = answer(services, head, body, &socket) => {
            socket.send(Answer { message: None, failure: ended.err().map(Into::into) }.encode_to_vec().into());
        }
    }
}

async fn answer(
    services: Router,
    head: Head,
    mut messages: mpsc::UnboundedReceiver<Bytes>,
    socket: &Socket,
) -> Result<(), Status> {
    let body = stream::poll_fn(move |context| {
        messages
            .poll_recv(context)
            .map(|message| Some(message.ok_or(io::Error::from(io::ErrorKind::ConnectionReset))))
    });
    let mut request = axum::http::Request::post(format!("/latchd.v1.{}", head.method))
        .version(axum::http::Version::HTTP_2)
        .header("content-type", "application/grpc")
        .extension(Remote { address: ([127, 0, 0, 1], 1).into(), certificate: None });
    if let Some(key) = head.session {
        request = request.header(SESSION_HEADER, key);
    }
    if let Some(id) = head.request_id {
        request = request.header(REQUEST_ID_HEADER, id);
    }
    let request = request.body(Body::from_stream(body)).expect("the request is well formed");
    let Ok(response) = services.oneshot(request).await;
    if let Some(refusal) = Status::from_header_map(response.headers()) {
        return Err(refusal);
    }
    let code = response.status();
    let mut messages = Streaming::new_response(Raw, response.into_body(), code, None, None);
    while let message @ Some(_) = messages.message().await? {
        socket.send(Answer { message, failure: None }.encode_to_vec().into());
    }
    Ok(())
}
