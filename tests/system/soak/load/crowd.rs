//! Many clients that each send one request again and again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use envoy_types::pb::envoy::service::discovery::v3::DiscoveryRequest;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use latchd_proto::Method;
use latchd_proto::v1::{CloseRequest, ForceReleaseRequest, SessionInfo, SessionRequest, StatusRequest};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, sink};
use tokio::net::{TcpStream, UdpSocket};

use crate::harness::ads::Ads;
use crate::harness::h2::{BROKEN, Connection, framed};
use crate::harness::wire;

pub const OK: &str = "ok";
/// Every xDS stream of one client has had a response after its first.
pub const UPDATED: &str = "updated";
/// The crowd is slow, and is not meant to expire.
const SESSION: Duration = Duration::from_secs(3600);

/// How often each outcome has come.
#[derive(Clone, Default)]
pub struct Tally(pub Arc<Mutex<BTreeMap<String, usize>>>);

impl Tally {
    fn note(&self, outcome: &str) {
        *self.0.lock().entry(outcome.into()).or_default() += 1;
    }
}

#[derive(Clone)]
pub enum Request {
    /// A stream is read until it ends.
    Grpc {
        method: &'static str,
        message: Bytes,
        stays_open: bool,
    },
    /// After a watch is set, its events are read.
    ZooKeeper {
        frame: Bytes,
        stays_open: bool,
    },
    /// A page's request or a four-letter word.
    Text(String),
    Dns(Bytes),
    /// So many streams on one connection each send it, and accept every response.
    Xds {
        request: Arc<DiscoveryRequest>,
        streams: usize,
    },
}

pub fn grpc<M: Method>(request: M) -> Request {
    Request::Grpc { method: M::NAME, message: framed(&request), stays_open: false }
}

/// Where one member listens.
#[derive(Clone)]
pub struct Target {
    pub address: String,
    pub dns: String,
    /// An admin's `authorization` header.
    pub admin: String,
}

/// One client of gRPC, with its session.
pub struct Caller {
    target: Target,
    connection: Connection,
    key: String,
}

impl Caller {
    pub async fn new(target: Target) -> Self {
        let mut connection = Connection::open(&target.address).await.unwrap();
        let open = framed(&SessionRequest { timeout_ms: SESSION.as_millis() as u32, ..Default::default() });
        let mut replies = connection.call(SessionRequest::NAME, &[], stream::iter([open])).await.unwrap();
        let SessionInfo { key, .. } = replies.message().await.unwrap();
        Self { target, connection, key }
    }

    pub async fn close(mut self) {
        self.send(&grpc(CloseRequest {}), &Tally::default()).await.unwrap();
    }

    pub async fn repeat(&mut self, request: &Request, tally: &Tally) {
        loop {
            if let Err(reason) = self.send(request, tally).await {
                tally.note(&reason);
            }
        }
    }

    /// Notes the first sign of success.
    pub async fn send(&mut self, request: &Request, tally: &Tally) -> Result<(), String> {
        let Target { address, dns, admin } = &self.target;
        let broken = |_| BROKEN.to_owned();
        match request {
            Request::Grpc { method, message, stays_open } => {
                if self.connection.is_closed() {
                    self.connection = Connection::open(address).await?;
                }
                let rest = stream::pending().take(usize::from(*stays_open));
                let messages = stream::iter([message.clone()]).chain(rest);
                let metadata = [("latchd-session", self.key.as_str()), ("authorization", admin)];
                let is_admins = *method == ForceReleaseRequest::NAME
                    || (method.starts_with("Cluster/") && *method != StatusRequest::NAME);
                let metadata = &metadata[..if is_admins { 2 } else { 1 }];
                let mut replies = self.connection.call(method, metadata, messages).await?;
                replies.bytes().await?;
                tally.note(OK);
                while replies.bytes().await?.is_some() {}
            }
            Request::ZooKeeper { frame, stays_open } => {
                return repeat_by_zookeeper(address, frame, *stays_open, tally).await.map_err(broken);
            }
            Request::Text(text) => {
                let mut socket = TcpStream::connect(address).await.map_err(broken)?;
                socket.write_all(text.as_bytes()).await.map_err(broken)?;
                let mut start = Vec::new();
                (&mut socket).take(12).read_to_end(&mut start).await.map_err(broken)?;
                tokio::io::copy(&mut socket, &mut sink()).await.map_err(broken)?;
                let status = start.strip_prefix(b"HTTP/1.0 ").filter(|status| *status != b"200");
                tally.note(status.map_or(OK, |status| str::from_utf8(status).unwrap()));
            }
            Request::Xds { request, streams } => {
                let connection = Connection::open(address).await?;
                let open = async |_| Ads::open_on(&mut connection.clone(), &[], (**request).clone()).await;
                let mut streams = try_join_all((0..*streams).map(open)).await?;
                for outcome in [OK].into_iter().chain(std::iter::repeat(UPDATED)) {
                    try_join_all(streams.iter_mut().map(Ads::accept)).await?;
                    tally.note(outcome);
                }
            }
            Request::Dns(query) => {
                let socket = UdpSocket::bind("127.0.0.1:0").await.map_err(broken)?;
                loop {
                    socket.send_to(query, dns).await.map_err(broken)?;
                    let answered =
                        tokio::time::timeout(Duration::from_secs(1), socket.recv(&mut [0; 1500])).await;
                    tally.note(if answered.is_ok() { OK } else { "unanswered" });
                }
            }
        }
        Ok(())
    }
}

async fn repeat_by_zookeeper(
    address: &str,
    frame: &[u8],
    stays_open: bool,
    tally: &Tally,
) -> std::io::Result<()> {
    let mut socket = TcpStream::connect(address).await?;
    let hello =
        [wire::int(0), vec![0; 8], wire::int(SESSION.as_millis() as i32), vec![0; 8], wire::sized([0; 16])];
    socket.write_all(&wire::sized(hello.concat())).await?;
    socket.read_exact(&mut [0; 40]).await?;
    loop {
        socket.write_all(frame).await?;
        let mut head = [0; 20];
        socket.read_exact(&mut head).await?;
        let [length, .., error] = *head.as_chunks().0 else { unreachable!() };
        let error = i32::from_be_bytes(error);
        tally.note(&if error == 0 { OK.into() } else { format!("error {error}") });
        let rest = if stays_open { u64::MAX } else { u64::from(u32::from_be_bytes(length)) - 16 };
        tokio::io::copy_buf(
            &mut tokio::io::BufReader::with_capacity(64 << 10, (&mut socket).take(rest)),
            &mut sink(),
        )
        .await?;
    }
}
