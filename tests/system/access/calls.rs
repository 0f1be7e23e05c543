//! The four ways in which one request can be sent.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures_util::{Stream, StreamExt, stream};
use latchd_proto::v1::session_client::SessionClient;
use latchd_proto::v1::{Call, Calls, Failure, Replies, SessionRequest};
use latchd_proto::{Method, SESSION_HEADER};
use prost::Message;
use prost::bytes::{Buf, BufMut};
use prost_reflect::{DescriptorPool, DynamicMessage};
use tokio::sync::mpsc;
use tonic::client::Grpc;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::Channel;
use tonic::{Request, Status, Streaming};

use crate::harness::http::Exchange;
use crate::harness::{Cluster, soon};

static DESCRIPTORS: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(latchd_proto::DESCRIPTORS).unwrap());

/// The first reply, or the reason for the refusal.
pub type Answer = Result<Vec<u8>, String>;

#[derive(Clone)]
pub struct Ask {
    pub method: &'static str,
    pub request: Vec<u8>,
}

impl Ask {
    pub fn of<M: Method>(request: M) -> Self {
        Self { method: M::NAME, request: request.encode_to_vec() }
    }
}

/// A caller with a login, and a session on a pipeline.
pub struct Caller {
    pub channel: Channel,
    login: &'static str,
    pub key: String,
    pub last_id: u64,
    calls: mpsc::UnboundedSender<Calls>,
    replies: Streaming<Replies>,
}

/// What all `Hold` methods answer with has these fields.
#[derive(Message)]
struct HoldResponse {
    #[prost(bytes = "vec", optional, tag = "1")]
    granted: Option<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = "3")]
    waiting: Option<Vec<u8>>,
}

fn logged_in<T>(login: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    if !login.is_empty() {
        let value = format!("Basic {}", BASE64_STANDARD.encode(login));
        request.metadata_mut().insert("authorization", value.parse().unwrap());
    }
    request
}

fn reason(status: Status) -> String {
    Failure::from(status).reason
}

/// Calls any method by its name, with this login and session key, either of which may be empty.
pub async fn call(
    channel: &Channel,
    (login, key): (&str, &str),
    method: &str,
    messages: impl Stream<Item = Vec<u8>> + Send + 'static,
) -> Result<Streaming<Vec<u8>>, String> {
    let (mut grpc, mut request) = (Grpc::new(channel.clone()), logged_in(login, messages));
    if !key.is_empty() {
        request.metadata_mut().insert(SESSION_HEADER, key.parse().unwrap());
    }
    grpc.ready().await.unwrap();
    let response = soon(grpc.streaming(request, format!("/latchd.v1.{method}").parse().unwrap(), Raw)).await;
    response.map(tonic::Response::into_inner).map_err(reason)
}

pub async fn typed(channel: &Channel, proof: (&str, &str), ask: &Ask) -> Answer {
    let mut replies = call(channel, proof, ask.method, stream::iter([ask.request.clone()])).await?;
    Ok(soon(replies.message()).await.map_err(reason)?.unwrap_or_default())
}

impl Caller {
    pub async fn new(node: &Cluster, login: &'static str) -> Self {
        let channel =
            Channel::from_shared(format!("http://{}", node.servers())).unwrap().connect().await.unwrap();
        let (calls, mut queue) = mpsc::unbounded_channel();
        let session = Some(SessionRequest { timeout_ms: 3_600_000, ..Default::default() });
        calls.send(Calls { session, ..Default::default() }).unwrap();
        let request = logged_in(login, stream::poll_fn(move |cx| queue.poll_recv(cx)));
        let mut replies = SessionClient::new(channel.clone()).pipeline(request).await.unwrap().into_inner();
        let key = replies.message().await.unwrap().unwrap().session.unwrap().key;
        Self { channel, login, key, last_id: 0, calls, replies }
    }

    pub async fn pipelined(&mut self, ask: &Ask) -> Answer {
        self.last_id += 1;
        let (id, method, request) = (self.last_id, ask.method.into(), ask.request.clone().into());
        let calls = vec![Call { id, method, request, ..Default::default() }];
        self.calls.send(Calls { calls, ..Default::default() }).unwrap();
        loop {
            let replies = soon(self.replies.message()).await.unwrap().unwrap().replies;
            if let Some(reply) = replies.into_iter().find(|reply| reply.id == id) {
                return reply.failure.map_or(Ok(reply.response.into()), |failure| Err(failure.reason));
            }
        }
    }

    pub async fn typed(&self, ask: &Ask) -> Answer {
        typed(&self.channel, (self.login, &self.key), ask).await
    }

    pub async fn in_json(&self, node: &Cluster, ask: &Ask) -> Answer {
        let (service, name) = ask.method.split_once('/').unwrap();
        let service = DESCRIPTORS.get_service_by_name(&format!("latchd.v1.{service}")).unwrap();
        let method = service.methods().find(|method| method.name() == name).unwrap();
        let request = DynamicMessage::decode(method.input(), &ask.request[..]).unwrap();
        let login = format!("Basic {}", BASE64_STANDARD.encode(self.login));
        let headers = [("authorization", &login[..]), (SESSION_HEADER, &self.key)];
        let body = serde_json::to_string(&request).unwrap();
        let first = Exchange::start(&node.servers(), ask.method, &headers, body).await.next().await.unwrap();
        match first["reason"].as_str() {
            Some(reason) => Err(reason.into()),
            None => Ok(DynamicMessage::deserialize(method.output(), first).unwrap().encode_to_vec()),
        }
    }

    pub async fn held(&self, ask: &Ask) -> Answer {
        // Bytes as a message are its field 1.
        let first = stream::iter([ask.request.encode_to_vec()]).chain(stream::pending());
        let mut replies = call(&self.channel, (self.login, ""), &hold_method(ask), first).await?;
        loop {
            let reply = soon(replies.message()).await.map_err(reason)?.unwrap();
            let HoldResponse { granted, waiting } = HoldResponse::decode(&reply[..]).unwrap();
            if let Some(answer) = granted.or(waiting) {
                return Ok(answer);
            }
        }
    }
}

pub fn hold_method(ask: &Ask) -> String {
    format!("{}/Hold", ask.method.split_once('/').unwrap().0)
}

/// Leaves messages encoded.
struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Vec<u8>;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Vec<u8>>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining()).into()))
    }
}
