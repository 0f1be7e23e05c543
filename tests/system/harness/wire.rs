//! A bare client of ZooKeeper's protocol, for what no library would send.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{LONG_SESSION, eventually, soon};

pub const EVENT: i32 = -1;

pub const BAD_ARGUMENTS: i32 = -8;
pub const NO_NODE: i32 = -101;
pub const NO_AUTH: i32 = -102;
pub const QUOTA_EXCEEDED: i32 = -125;

pub const PERSISTENT: i32 = 0;
pub const EPHEMERAL: i32 = 1;
pub const SEQUENTIAL: i32 = 2;
pub const CLAIM: i32 = EPHEMERAL | SEQUENTIAL;
pub const CONTAINER: i32 = 4;

pub struct Wire {
    stream: TcpStream,
    pub session: [u8; 8],
    pub password: Vec<u8>,
}

/// A reply or an event. `xid` is the operation's code, since that is what requests are numbered with.
#[derive(Debug, PartialEq, Eq)]
pub struct Packet {
    pub xid: i32,
    pub error: i32,
    pub body: Vec<u8>,
}

impl Packet {
    /// Among the parts of a `multi`, or that of the whole.
    pub fn first_error(&self) -> i32 {
        if ![14, 22].contains(&self.xid) || !self.body.starts_with(&[0xff, 0xff, 0xff, 0xff, 0]) {
            return self.error;
        }
        let mut errors = self
            .body
            .as_chunks::<13>()
            .0
            .iter()
            .map(|part| i32::from_be_bytes(part[9..].try_into().unwrap()));
        errors.find(|error| *error != 0).unwrap()
    }
}

pub fn int(number: i32) -> Vec<u8> {
    number.to_be_bytes().into()
}

/// Jute's buffers and strings, and also its frames.
pub fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&int(bytes.as_ref().len() as i32), bytes.as_ref()].concat()
}

pub fn request(op: i32, fields: &[Vec<u8>]) -> Vec<u8> {
    sized([int(op), int(op), fields.concat()].concat())
}

/// The ACL that gives everyone these permissions.
pub fn world(permissions: i32) -> Vec<u8> {
    [int(1), int(permissions), sized("world"), sized("anyone")].concat()
}

/// What a create says of an empty node that is open to all.
pub fn new_node(path: &str, mode: i32) -> Vec<u8> {
    [sized(path), sized(""), world(31), int(mode)].concat()
}

pub fn create(path: &str, mode: i32) -> Vec<u8> {
    request(if mode == CONTAINER { 19 } else { 1 }, &[new_node(path, mode)])
}

pub fn delete(path: &str) -> Vec<u8> {
    request(2, &[sized(path), int(-1)])
}

pub fn exists(path: &str, watch: bool) -> Vec<u8> {
    request(3, &[sized(path), vec![watch.into()]])
}

pub fn get(path: &str) -> Vec<u8> {
    request(4, &[sized(path), vec![0]])
}

pub fn set(path: &str, data: impl AsRef<[u8]>) -> Vec<u8> {
    request(5, &[sized(path), sized(data), int(-1)])
}

pub fn children(path: &str) -> Vec<u8> {
    request(8, &[sized(path), vec![0]])
}

pub fn ping() -> Vec<u8> {
    request(11, &[])
}

pub fn close() -> Vec<u8> {
    request(-11, &[])
}

/// A watch that stays after it has fired.
pub fn add_watch(path: &str, recursive: bool) -> Vec<u8> {
    request(106, &[sized(path), int(recursive.into())])
}

/// What `receive` gives for an event of this type.
pub fn event(kind: i32, path: &str) -> Option<Packet> {
    Some(Packet { xid: EVENT, error: 0, body: [int(kind), int(3), sized(path)].concat() })
}

pub fn log_in(credentials: &str) -> Vec<u8> {
    request(100, &[int(0), sized("digest"), sized(credentials)])
}

/// A `multi` (14) or a `multiRead` (22) of these operations and their bodies.
pub fn multi(op: i32, parts: impl IntoIterator<Item = (i32, Vec<u8>)>) -> Vec<u8> {
    let parts: Vec<_> = parts.into_iter().flat_map(|(op, body)| [int(op), vec![0], int(-1), body]).collect();
    request(op, &[parts.concat(), int(-1), vec![1], int(-1)])
}

/// Sends the bytes on a new connection, and gives all that comes back before it is closed.
pub async fn exchange(address: &str, bytes: &[u8]) -> String {
    try_exchange(address, bytes).await.expect("nobody listens")
}

pub(super) async fn try_exchange(address: &str, bytes: &[u8]) -> Option<String> {
    let (mut stream, mut answer) = (TcpStream::connect(address).await.ok()?, Vec::new());
    drop(stream.write_all(bytes).await);
    drop(soon(stream.read_to_end(&mut answer)).await);
    Some(String::from_utf8_lossy(&answer).into())
}

/// The whole answer to an HTTP request, or nothing if nobody listens. Each header ends with CRLF.
pub async fn fetch(address: &str, path: &str, headers: &str) -> String {
    try_exchange(address, format!("GET {path} HTTP/1.0\r\n{headers}\r\n").as_bytes())
        .await
        .unwrap_or_default()
}

impl Wire {
    pub async fn open(address: &str) -> Self {
        Self::connect(address, 0, [0; 8], &[0; 16]).await.unwrap()
    }

    /// With a session of this timeout.
    pub async fn lasting(address: &str, timeout: Duration) -> Self {
        Self::greet(address, 0, timeout, [0; 8], &[0; 16]).await.unwrap()
    }

    /// None if the server hangs up. A session of zero in the result means that it has expired.
    pub async fn connect(address: &str, seen_zxid: u64, session: [u8; 8], password: &[u8]) -> Option<Self> {
        Self::greet(address, seen_zxid, LONG_SESSION, session, password).await
    }

    /// The same session on a new connection, once that member serves.
    pub async fn resume(&self, address: &str) -> Self {
        eventually(async || Self::connect(address, 0, self.session, &self.password).await).await
    }

    async fn greet(
        address: &str,
        seen_zxid: u64,
        timeout: Duration,
        session: [u8; 8],
        password: &[u8],
    ) -> Option<Self> {
        let stream = TcpStream::connect(address).await.unwrap();
        let mut wire = Self { stream, session, password: Vec::new() };
        let hello = [
            int(0),
            seen_zxid.to_be_bytes().into(),
            int(timeout.as_millis() as i32),
            session.into(),
            sized(password),
            vec![0],
        ];
        wire.send(&sized(hello.concat())).await;
        let reply = wire.frame().await?;
        Some(Self { session: reply[8..16].try_into().unwrap(), password: reply[20..36].into(), ..wire })
    }

    /// The server may hang up before it has read all.
    pub async fn send(&mut self, bytes: &[u8]) {
        drop(soon(self.stream.write_all(bytes)).await);
    }

    /// None once the server has hung up.
    pub async fn receive(&mut self) -> Option<Packet> {
        let frame = self.frame().await?;
        let int_at = |at: usize| i32::from_be_bytes(frame[at..at + 4].try_into().unwrap());
        Some(Packet { xid: int_at(0), error: int_at(12), body: frame[16..].into() })
    }

    /// The error code of the reply, which must be the next packet.
    pub async fn call(&mut self, request: &[u8]) -> i32 {
        self.send(request).await;
        let reply = self.receive().await.unwrap();
        assert_eq!(int(reply.xid), request[4..8], "{reply:?} came first");
        reply.error
    }

    pub async fn call_multi(&mut self, request: &[u8]) -> i32 {
        self.send(request).await;
        self.receive().await.unwrap().first_error()
    }

    async fn frame(&mut self) -> Option<Vec<u8>> {
        let mut frame = vec![0; soon(self.stream.read_u32()).await.ok()? as usize];
        soon(self.stream.read_exact(&mut frame)).await.ok()?;
        Some(frame)
    }
}
