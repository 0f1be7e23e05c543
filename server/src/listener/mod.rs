//! Accepts connections and hands each to the protocol that its first bytes ask for.

mod hyper_connection;
mod limiter;
mod protocol;

use std::io::{self, Cursor};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use latchd_replica::config::PeerTls;
pub(crate) use limiter::ConnectionLimiter;
pub(crate) use protocol::Protocol;
use protocol::{HTTP2_PREFACE_BYTES, TLS_HANDSHAKE};
use rustix::net::sockopt;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::Context;
use crate::budget::Account;
use crate::settings::Endpoint;
use crate::share::Share;
use crate::socket::{Remote, Socket};
use crate::tls::{self, Tls};
use crate::zookeeper::ZooKeeperService;

/// Room for all the clients of a failed member arriving at once.
const BACKLOG: u32 = 4096;
/// About what a connection takes while it is idle.
const CONNECTION_BYTES: usize = 16 << 10;
/// A busy member lets in so many at a time. If it greeted a whole crowd at once, all would time out together.
const ACCEPTED_AT_ONCE: usize = 16;
/// Between those, so that the clients of a failed member get in however busy this one is.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// TCP's keepalive, which ends a connection to a silent machine in 40 s.
const PROBE_EVERY: Duration = Duration::from_secs(10);
const PROBES: u32 = 3;
const EVICTED: &str = "clients hold more than latchd.maxClientBytes, and this one held most";

#[derive(Clone)]
pub(crate) enum Encryption {
    Off,
    Offered(Arc<Tls>),
    Required(Arc<Tls>),
}

/// What one listening port serves.
#[derive(Clone)]
pub(crate) struct Port {
    pub context: Arc<Context>,
    pub limiter: Arc<ConnectionLimiter>,
    pub encryption: Encryption,
    pub routes: Router,
    pub zookeeper: Option<Arc<ZooKeeperService>>,
}

pub(crate) async fn bind(endpoint: &Endpoint) -> io::Result<TcpListener> {
    let candidates: Vec<SocketAddr> = match endpoint.host.as_str() {
        "" => {
            vec![(Ipv6Addr::UNSPECIFIED, endpoint.port).into(), (Ipv4Addr::UNSPECIFIED, endpoint.port).into()]
        }
        host => lookup_host((host, endpoint.port)).await?.collect(),
    };
    let mut failure = io::Error::other("the name has no address");
    for address in candidates {
        match listen(address) {
            Ok(listener) => return Ok(listener),
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Connections inherit these. HTTP/1 has no ping, and a caller whose machine is gone must not go on waiting.
    socket.set_keepalive(true)?;
    sockopt::set_tcp_keepidle(&socket, PROBE_EVERY)?;
    sockopt::set_tcp_keepintvl(&socket, PROBE_EVERY)?;
    sockopt::set_tcp_keepcnt(&socket, PROBES)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Waits out failures, such as a lack of descriptors.
pub(crate) async fn accept(listener: &TcpListener, context: &Context) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => context.warn_sparingly(format_args!("cannot accept a connection: {error}")),
        }
        tokio::time::sleep(ACCEPT_RETRY).await;
    }
}

impl Port {
    /// Serves until the server stops and the connections have ended. Dropping it cuts them off.
    pub async fn serve(self, listener: TcpListener) {
        let port = Arc::new(self);
        let mut connections = JoinSet::new();
        let accepting = async {
            loop {
                let mut admitted = 0;
                while admitted < ACCEPTED_AT_ONCE {
                    tokio::select! {
                        Some(_) = connections.join_next() => {}
                        (stream, address) = accept(&listener, &port.context) => {
                            admitted += usize::from(port.admit(stream, address, &mut connections));
                        }
                    }
                }
                let _ = timeout(LONGEST_PAUSE, port.context.processors.let_clients_run()).await;
            }
        };
        port.context.stopping.run_until_cancelled(accepting).await;
        drop(listener);
        while connections.join_next().await.is_some() {}
    }

    /// Whether it was let in.
    fn admit(
        self: &Arc<Self>,
        stream: TcpStream,
        address: SocketAddr,
        connections: &mut JoinSet<()>,
    ) -> bool {
        // An IPv4 caller of a dual-stack port must match `ip:` ACLs as itself.
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        match self.limiter.admit(address.ip()) {
            Ok(slot) => {
                let port = self.clone();
                connections.spawn(async move {
                    let account = port.context.budget.open();
                    let share = port.context.processors.share();
                    tokio::select! {
                        biased;
                        () = account.0.evicted() => port.context.note_refusal(address, "memory", EVICTED),
                        () = share.run(port.converse(stream, address, &account.0, &share)) => {}
                    }
                    drop(slot);
                });
                true
            }
            Err(limit) => {
                let problem = format!("too many connections: {limit} is reached");
                self.context.note_refusal(address, "limit", &problem);
                if let Ok(mut stream) = stream.into_std() {
                    let _ = io::Write::write(&mut stream, format!("latchd: {problem}\n").as_bytes());
                }
                false
            }
        }
    }

    async fn converse(&self, stream: TcpStream, address: SocketAddr, account: &Arc<Account>, share: &Share) {
        let mut charge = account.charge();
        charge.set(CONNECTION_BYTES);
        let patience = self.context.settings.limits.handshake;
        let opening = timeout(patience, self.open(stream, address, share));
        let (mut socket, remote, wish) = match self.context.stopping.run_until_cancelled(opening).await {
            Some(Ok(Ok(opened))) => opened,
            // rustls reports a failed handshake so. Other errors are callers that left, such as probes.
            Some(Ok(Err(error))) if error.kind() == io::ErrorKind::InvalidData => {
                return self.context.note_refusal(address, "tls", &error.to_string());
            }
            Some(Err(_)) => {
                return self.context.note_refusal(address, "timeout", "it did not say what it wants in time");
            }
            Some(Ok(Err(_))) | None => return,
        };
        let (reason, problem) = match (wish, &self.zookeeper) {
            (Ok(protocol @ (Protocol::Http1 | Protocol::Http2)), _) => {
                let serve = |socket: Socket| {
                    let io = tokio::io::join(socket.reader, socket.writer);
                    hyper_connection::serve(
                        io,
                        remote,
                        account.clone(),
                        share.clone(),
                        self.routes.clone(),
                        &self.context,
                    )
                };
                return match protocol {
                    Protocol::Http1 => socket.until_caller_leaves(serve).await,
                    _ => serve(socket).await,
                };
            }
            (Ok(Protocol::ZooKeeper), Some(zookeeper)) => {
                return zookeeper.serve(socket, remote, account, share).await;
            }
            (Ok(Protocol::FourLetterWord), Some(zookeeper)) => {
                let mut word = [0; 4];
                if socket.reader.read_exact(&mut word).await.is_ok() {
                    let answer = zookeeper.answer(&String::from_utf8_lossy(&word), &remote, share).await;
                    socket.finish(&account.attach(answer.into()), patience).await;
                }
                return;
            }
            (Ok(_), None) => ("protocol", "this port speaks only HTTP"),
            (Err(problem), _) => ("protocol", problem),
        };
        self.context.note_refusal(address, reason, problem);
        let reply = format!("HTTP/1.0 400 Bad Request\r\n\r\nlatchd: {problem}\n");
        socket.finish(reply.as_bytes(), patience).await;
    }

    /// Takes TLS off and names the protocol. The socket still yields the bytes that told.
    async fn open(
        &self,
        stream: TcpStream,
        address: SocketAddr,
        share: &Share,
    ) -> io::Result<(Socket, Remote, Result<Protocol, &'static str>)> {
        stream.set_nodelay(true)?;
        let mut remote = Remote { address, certificate: None };
        let mut first = [0; 4];
        if stream.peek(&mut first[..1]).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let plain = |stream: TcpStream| {
            let (reader, writer) = stream.into_split();
            Socket::new(share.paced(reader), share.paced(writer))
        };
        let mut socket = match (&self.encryption, first[0]) {
            (Encryption::Offered(tls) | Encryption::Required(tls), TLS_HANDSHAKE) => {
                let stream = tls.acceptor().accept(stream).await?;
                let leaf = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
                remote.certificate = leaf.and_then(|leaf| tls::subject(leaf)).map(Arc::from);
                let (reader, writer) = tokio::io::split(stream);
                Socket::new(share.paced(reader), share.paced(writer))
            }
            (Encryption::Off, TLS_HANDSHAKE) => {
                return Ok((plain(stream), remote, Err("this port has no TLS")));
            }
            (Encryption::Required(_), _) => {
                return Ok((plain(stream), remote, Err("this port requires TLS")));
            }
            _ => plain(stream),
        };
        socket.reader.read_exact(&mut first).await?;
        let protocol = Protocol::of(first);
        let mut seen = first.to_vec();
        // hyper has no deadline of its own until the whole preface is in.
        if protocol == Some(Protocol::Http2) {
            seen.resize(HTTP2_PREFACE_BYTES, 0);
            socket.reader.read_exact(&mut seen[first.len()..]).await?;
        }
        socket.reader = Box::new(Cursor::new(seen).chain(socket.reader));
        Ok((
            socket,
            remote,
            protocol.ok_or("this port speaks gRPC, ZooKeeper's protocol and HTTP; that was none of them"),
        ))
    }
}
