//! Starts a member with all its ports, and stops it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use latchd_replica::Replica;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::listener::{self, ConnectionLimiter, Encryption, Port};
use crate::settings::ConnectionLimits;
use crate::tls::Tls;
use crate::zookeeper::{self, ZooKeeperService};
use crate::{AdminToken, Context, Endpoint, Settings, TlsError, dns, grpc, http};

/// How long connections get to finish what they have begun, once the server stops.
const DRAIN: Duration = Duration::from_secs(3);

/// Why a server did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {endpoint}: {cause}")]
    Listen { endpoint: Endpoint, cause: io::Error },
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Replica(io::Error),
}

/// A running member. Dropping it cuts everything off; `shutdown` is the gentle way.
pub struct Server {
    context: Arc<Context>,
    address: SocketAddr,
    ports: JoinSet<()>,
    chores: JoinSet<()>,
}

impl Server {
    /// Returns once the ports are open. Requests are served once the member is `ready`.
    pub async fn start(mut settings: Settings) -> Result<Self, StartError> {
        http::install_recorder();
        settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let tls = settings.client_tls.clone().map(Tls::watch).transpose()?;
        if let Some(peer_tls) = settings.peer_tls.clone() {
            settings.replica.peer_tls = Some(Tls::watch(peer_tls)?);
        }
        let (client, address) = bind(&settings.ports.client).await?;
        settings.ports.client.port = address.port();
        settings.replica.client_address = settings.ports.advertised().to_string();
        let secure = bind_if_set(settings.ports.secure.as_ref()).await?;
        let metrics = bind_if_set(settings.ports.metrics.as_ref()).await?;
        let dns_sockets = match &settings.dns {
            Some(dns) => Some(dns::Sockets::bind(dns).await.map_err(cannot_listen(&dns.listen))?),
            None => None,
        };
        let replica = Replica::start(settings.replica.clone()).await.map_err(StartError::Replica)?;

        let context = Arc::new(Context::new(replica, settings));
        if let Some(token) = context.access.token()
            && let Err(error) = token.save(address)
        {
            tracing::warn!(%error, file = token.file.to_str(), "cannot save the admin token, so admin calls will fail");
        }
        let (tree_bytes, limits) = (context.settings.replica.tree_bytes_limit, context.settings.limits);
        tracing::info!(tree_bytes, client_bytes = limits.client_bytes, connections = limits.total, "limits");

        let monitoring = http::monitoring(context.clone());
        let activity = Arc::new(http::Activity::default());
        let pages = http::pages(context.clone(), activity.clone());
        let routes = http::services(context.clone())
            .merge(grpc::standard_services(context.clone()))
            .merge(monitoring.clone())
            .merge(pages);
        let only_tls = tls.clone().map_or(Encryption::Off, Encryption::Required);
        let encryption = match context.settings.ports.client_requires_tls {
            true => only_tls.clone(),
            false => tls.map_or(Encryption::Off, Encryption::Offered),
        };
        let zookeeper = Some(ZooKeeperService::new(context.clone()));
        let port = Port {
            context: context.clone(),
            limiter: ConnectionLimiter::new(limits),
            encryption,
            routes,
            zookeeper,
        };

        let mut ports = JoinSet::new();
        let mut chores = JoinSet::new();
        if let Some(listener) = secure {
            ports.spawn(Port { encryption: only_tls, ..port.clone() }.serve(listener));
        }
        if let Some(listener) = metrics {
            // With limits of its own, so that a member that is full of clients can still be watched.
            let context = context.clone();
            let limiter = ConnectionLimiter::new(ConnectionLimits { total: limits.side_total, ..limits });
            let port =
                Port { context, limiter, encryption: Encryption::Off, routes: monitoring, zookeeper: None };
            ports.spawn(port.serve(listener));
        }
        ports.spawn(port.serve(client));
        if let Some(sockets) = dns_sockets {
            ports.spawn(sockets.serve(context.clone()));
        }
        chores.spawn(activity.sample(context.clone()));
        chores.spawn(http::keep_recorder_small());
        chores.spawn(zookeeper::publish_members(context.clone()));
        Ok(Self { context, address, ports, chores })
    }

    /// Where the client port listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `None` if the settings have an admin credential.
    pub fn admin_token(&self) -> Option<&AdminToken> {
        self.context.access.token()
    }

    /// Waits until the member has recovered and has a quorum.
    pub async fn ready(&self) {
        self.context.replica.linked().await;
    }

    /// Resolves when the member cannot go on, as after a failed sync.
    pub async fn failed(&self) -> io::Error {
        self.context.replica.failed().await
    }

    /// Hands the lead over, lets clients finish and move on, and stops. Sessions live on.
    pub async fn shutdown(mut self) {
        self.context.replica.hand_over().await;
        self.context.stopping.cancel();
        let _ = tokio::time::timeout(DRAIN, async { while self.ports.join_next().await.is_some() {} }).await;
        self.ports.shutdown().await;
        self.chores.shutdown().await;
        self.context.replica.stop().await;
    }
}

impl Drop for Server {
    /// Streams run in tasks of their own, which would keep the replica alive.
    fn drop(&mut self) {
        self.context.stopping.cancel();
    }
}

async fn bind(endpoint: &Endpoint) -> Result<(TcpListener, SocketAddr), StartError> {
    let bound = listener::bind(endpoint).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound.map_err(cannot_listen(endpoint))?;
    Ok((listener, address))
}

fn cannot_listen(endpoint: &Endpoint) -> impl FnOnce(io::Error) -> StartError {
    |cause| StartError::Listen { endpoint: endpoint.clone(), cause }
}

async fn bind_if_set(endpoint: Option<&Endpoint>) -> Result<Option<TcpListener>, StartError> {
    let Some(endpoint) = endpoint else { return Ok(None) };
    Ok(Some(bind(endpoint).await?.0))
}
