//! A bare client of gRPC, which costs far less than the server that it loads.

use std::convert::Infallible;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures_util::{Stream, StreamExt};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http2::{self, SendRequest};
use hyper::{HeaderMap, Request};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::TcpStream;

/// What `Replies` gives when a call has no status.
pub const BROKEN: &str = "broken connection";

#[derive(Clone)]
pub struct Connection(SendRequest<UnsyncBoxBody<Bytes, Infallible>>);

pub fn framed(message: &impl Message) -> Bytes {
    let mut framed = BytesMut::with_capacity(5 + message.encoded_len());
    framed.put_u8(0);
    framed.put_u32(message.encoded_len() as u32);
    message.encode_raw(&mut framed);
    framed.freeze()
}

impl Connection {
    pub async fn open(address: &str) -> Result<Self, String> {
        let socket = TcpStream::connect(address).await.map_err(|_| BROKEN)?;
        socket.set_nodelay(true).map_err(|_| BROKEN)?;
        let (sender, connection) =
            http2::handshake(TokioExecutor::new(), TokioIo::new(socket)).await.map_err(|_| BROKEN)?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// `messages` are framed. An error is the reason that the server gave.
    pub async fn call(
        &mut self,
        method: &str,
        metadata: &[(&str, &str)],
        messages: impl Stream<Item = Bytes> + Send + 'static,
    ) -> Result<Replies, String> {
        self.call_path(&format!("/latchd.v1.{method}"), metadata, messages).await
    }

    /// `call`, for a method of any service.
    pub async fn call_path(
        &mut self,
        path: &str,
        metadata: &[(&str, &str)],
        messages: impl Stream<Item = Bytes> + Send + 'static,
    ) -> Result<Replies, String> {
        let request =
            Request::post(format!("http://localhost{path}")).header("content-type", "application/grpc");
        let request = metadata.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let body = StreamBody::new(messages.map(|message| Ok(Frame::data(message)))).boxed_unsync();
        let (head, body) =
            self.0.send_request(request.body(body).unwrap()).await.map_err(|_| BROKEN)?.into_parts();
        check(&head.headers)?;
        Ok(Replies { body, unread: BytesMut::new() })
    }
}

fn check(headers: &HeaderMap) -> Result<(), String> {
    match headers.get("grpc-status").filter(|status| *status != "0") {
        Some(status) => Err(headers.get("latchd-reason").unwrap_or(status).to_str().unwrap().into()),
        None => Ok(()),
    }
}

pub struct Replies {
    body: Incoming,
    unread: BytesMut,
}

impl Replies {
    /// Whatever comes next. `None` after a clean end.
    pub async fn bytes(&mut self) -> Result<Option<Bytes>, String> {
        match self.body.frame().await.and_then(Result::ok).ok_or(BROKEN)?.into_data() {
            Ok(bytes) => Ok(Some(bytes)),
            Err(trailers) => check(trailers.trailers_ref().unwrap()).map(|()| None),
        }
    }

    pub async fn message<M: Message + Default>(&mut self) -> Result<M, String> {
        loop {
            let length = self.unread.get(1..5).map(|mut length| 5 + length.get_u32() as usize);
            if let Some(length) = length.filter(|length| *length <= self.unread.len()) {
                return Ok(M::decode(&self.unread.split_to(length)[5..]).unwrap());
            }
            let more = self.bytes().await?.ok_or(BROKEN)?;
            self.unread.extend_from_slice(&more);
        }
    }
}
