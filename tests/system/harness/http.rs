//! Calls in JSON, each on an HTTP/1.1 connection of its own.

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::soon;

/// A call whose answer has begun. Dropping it, or the wait for it, hangs up.
pub struct Exchange {
    pub response: Response<Incoming>,
    /// Whether the last message was an event of the type `error`.
    pub has_failed: bool,
    unread: Vec<u8>,
    _connection: JoinSet<hyper::Result<()>>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: Value,
}

pub async fn post(address: &str, method: &str, request: Value) -> Answer {
    Exchange::start(address, method, &[], request.to_string()).await.answer().await
}

impl Exchange {
    /// `headers` replace the usual ones.
    pub async fn start(address: &str, method: &str, headers: &[(&'static str, &str)], body: String) -> Self {
        let stream = TokioIo::new(TcpStream::connect(address).await.unwrap());
        let (mut sender, connection) = http1::handshake(stream).await.unwrap();
        let connection = JoinSet::from_iter([connection]);
        let mut request =
            Request::post(format!("/latchd.v1.{method}")).body(Full::new(Bytes::from(body))).unwrap();
        for (name, value) in [("host", address), ("content-type", "application/json")].iter().chain(headers) {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let response = soon(sender.send_request(request)).await.unwrap();
        Self { response, has_failed: false, unread: Vec::new(), _connection: connection }
    }

    pub async fn answer(mut self) -> Answer {
        assert_eq!(self.response.headers()["content-type"], "application/json");
        Answer { status: self.response.status().as_u16(), body: self.next().await.unwrap() }
    }

    /// The body, or the next event's data.
    pub async fn next(&mut self) -> Option<Value> {
        let is_stream = self.response.headers()["content-type"] == "text/event-stream";
        loop {
            let line = self.line().await?;
            self.has_failed |= line == "event: error";
            if let Some(json) = line.strip_prefix(if is_stream { "data: " } else { "" }) {
                return Some(serde_json::from_str(json).unwrap());
            }
        }
    }

    async fn line(&mut self) -> Option<String> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                return Some(str::from_utf8(&line[..end]).unwrap().into());
            }
            self.unread.extend_from_slice(&soon(self.response.frame()).await?.unwrap().into_data().unwrap());
        }
    }
}

impl Answer {
    #[track_caller]
    pub fn success(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    /// The status, the reason and the outcome.
    pub fn refusal(&self) -> (u16, &str, &str) {
        let text = |field| self.body[field].as_str().unwrap_or_default();
        (self.status, text("reason"), text("outcome"))
    }

    pub fn says(&self, words: &str) -> bool {
        self.body["message"].as_str().is_some_and(|message| message.contains(words))
    }
}
