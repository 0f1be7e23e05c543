//! A reading session with ZooKeeper. The zookeeper-client crate cannot tell null data from empty.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::BufMut;
use clap::Args;
use latchd_server::jute::{Reader, Writer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufStream};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

/// The longest that ZooKeeper grants by default. A reply that takes longer will not come.
const SESSION_TIMEOUT: Duration = Duration::from_secs(40);
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const AUTH_XID: i32 = -4;

#[derive(Clone, Copy)]
pub enum Op {
    GetData = 4,
    GetAcl = 6,
    GetChildren = 8,
    Sync = 9,
    Auth = 100,
    Close = -11,
}

/// How to get into the source.
#[derive(Args)]
pub struct Credentials {
    /// Log in to ZooKeeper, best as its super user; may be repeated
    #[arg(long, env = "LATCHD_FROM_AUTH", hide_env_values = true, value_name = "USER:PASSWORD")]
    from_auth: Vec<String>,
    /// Use TLS with ZooKeeper, and trust the authorities in this PEM file
    #[arg(long, value_name = "FILE", requires = "from")]
    from_cacert: Option<PathBuf>,
    /// The certificate to show ZooKeeper
    #[arg(long, value_name = "FILE", requires = "from_cacert")]
    from_cert: Option<PathBuf>,
    /// The key of --from-cert, unless that file has it too
    #[arg(long, value_name = "FILE", requires = "from_cert")]
    from_key: Option<PathBuf>,
}

impl Credentials {
    fn tls(&self) -> Result<Option<TlsConnector>> {
        let Some(authorities) = &self.from_cacert else { return Ok(None) };
        let unreadable = |file: &PathBuf| format!("cannot read {}", file.display());
        let certificates = |file| {
            CertificateDer::pem_file_iter(file)
                .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                .with_context(|| unreadable(file))
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(authorities)?);
        #[allow(deprecated, reason = "the provider with post-quantum key exchange needs more build tools")]
        let config = ClientConfig::builder().with_root_certificates(roots);
        let config = match &self.from_cert {
            Some(chain) => {
                let key = self.from_key.as_ref().unwrap_or(chain);
                let key = PrivateKeyDer::from_pem_file(key).with_context(|| unreadable(key))?;
                config.with_client_auth_cert(certificates(chain)?, key)?
            }
            None => config.with_no_client_auth(),
        };
        Ok(Some(Arc::new(config).into()))
    }
}

trait Socket: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Socket for T {}

/// ZooKeeper's refusal of one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub i32);

impl Code {
    pub const NO_NODE: Self = Self(-101);
    pub const NO_AUTH: Self = Self(-102);
}

pub struct Wire {
    socket: BufStream<Box<dyn Socket>>,
    unsent: Vec<u8>,
    last_xid: i32,
    /// The newest that a reply has shown.
    pub zxid: u64,
}

impl Wire {
    /// Opens a session on the first host that gives one.
    pub async fn connect(hosts: &str, credentials: &Credentials) -> Result<Self> {
        ensure!(!hosts.contains('/'), "--from takes no chroot: the whole tree is copied");
        let tls = credentials.tls()?;
        let mut failures = Vec::new();
        for host in hosts.split(',').map(str::trim) {
            match timeout(GREETING_TIMEOUT, Self::greet(host, tls.as_ref())).await {
                Ok(Ok(wire)) => return wire.log_in(&credentials.from_auth).await,
                Ok(Err(error)) => failures.push(format!("{host}: {error:#}")),
                Err(_) => failures.push(format!("{host}: no answer")),
            }
        }
        bail!("cannot reach ZooKeeper ({})", failures.join("; "))
    }

    async fn greet(host: &str, tls: Option<&TlsConnector>) -> Result<Self> {
        let (name, port) = host.rsplit_once(':').unwrap_or((host, "2181"));
        let name = name.trim_matches(['[', ']']);
        let tcp = TcpStream::connect((name, port.parse().context("that is not a port")?)).await?;
        tcp.set_nodelay(true)?;
        let socket: Box<dyn Socket> = match tls {
            Some(tls) => Box::new(tls.connect(ServerName::try_from(name.to_owned())?, tcp).await?),
            None => Box::new(tcp),
        };
        let mut wire = Self { socket: BufStream::new(socket), unsent: Vec::new(), last_xid: 0, zxid: 0 };
        wire.unsent.put_frame(|out| {
            let protocol = 0;
            let seen_zxid = 0;
            let session = 0;
            let read_only = 0;
            out.put_i32(protocol);
            out.put_i64(seen_zxid);
            out.put_i32(SESSION_TIMEOUT.as_millis() as i32);
            out.put_i64(session);
            out.put_buffer(Some(&[0; 16]));
            out.put_u8(read_only);
        });
        wire.exchange().await?;
        Ok(wire)
    }

    async fn log_in(mut self, logins: &[String]) -> Result<Self> {
        for login in logins {
            ensure!(login.contains(':'), "--from-auth takes USER:PASSWORD");
            self.send(Op::Auth, |out| {
                out.put_i32(0);
                out.put_text("digest");
                out.put_text(login);
            });
            ensure!(self.receive().await?.is_ok(), "ZooKeeper refused the login");
        }
        Ok(self)
    }

    /// Queues a request on a path, which sets no watch.
    pub fn ask(&mut self, op: Op, path: &str) {
        self.send(op, |out| {
            out.put_text(path);
            if matches!(op, Op::GetData | Op::GetChildren) {
                out.put_u8(0);
            }
        });
    }

    fn send(&mut self, op: Op, body: impl FnOnce(&mut Vec<u8>)) {
        self.last_xid = self.last_xid % i32::MAX + 1;
        let xid = if matches!(op, Op::Auth) { AUTH_XID } else { self.last_xid };
        self.unsent.put_frame(|out| {
            out.put_i32(xid);
            out.put_i32(op as i32);
            body(out);
        });
    }

    /// The body of the reply to the oldest request.
    pub async fn receive(&mut self) -> Result<Result<Vec<u8>, Code>> {
        let frame =
            timeout(SESSION_TIMEOUT, self.exchange()).await.context("ZooKeeper does not answer")??;
        let mut reply = Reader(&frame);
        let _xid = reply.int()?;
        let zxid = reply.long()?;
        let code = reply.int()?;
        self.zxid = self.zxid.max(zxid.try_into().unwrap_or_default());
        Ok(if code == 0 { Ok(reply.0.to_vec()) } else { Err(Code(code)) })
    }

    async fn exchange(&mut self) -> Result<Vec<u8>> {
        let exchange = async {
            self.socket.write_all(&std::mem::take(&mut self.unsent)).await?;
            self.socket.flush().await?;
            let length = self.socket.read_u32().await?.into();
            let mut frame = Vec::new();
            let read = (&mut self.socket).take(length).read_to_end(&mut frame).await?;
            ensure!(read as u64 == length, "a reply was cut short");
            Ok(frame)
        };
        exchange.await.context("the connection to ZooKeeper broke")
    }

    /// A session that cannot be closed expires.
    pub async fn close(mut self) {
        self.send(Op::Close, |_| {});
        drop(self.receive().await);
    }
}
