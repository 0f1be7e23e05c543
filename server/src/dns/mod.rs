//! DNS: registered services by name. It never asks another server.

mod responder;
mod tcp;
mod zone;

use std::io;
use std::sync::Arc;

use futures_util::future::join;
use hickory_server::Server;
use hickory_server::proto::rr::Name;
use tokio::net::{TcpListener, UdpSocket};

use self::responder::Responder;
use crate::settings::DnsSettings;
use crate::{Context, listener};

const QUERIES_AT_ONCE: usize = 1024;

pub(crate) struct Sockets {
    udp: UdpSocket,
    tcp: TcpListener,
    domain: Name,
}

impl Sockets {
    pub async fn bind(settings: &DnsSettings) -> io::Result<Self> {
        let tcp = listener::bind(&settings.listen).await?;
        Ok(Self { udp: UdpSocket::bind(tcp.local_addr()?).await?, tcp, domain: settings.domain.clone() })
    }

    pub async fn serve(self, context: Arc<Context>) {
        let stopping = context.stopping.clone();
        let metrics = context.requests.method("dns", "query");
        let share = context.processors.share();
        let room = Arc::new(tokio::sync::Semaphore::new(QUERIES_AT_ONCE));
        let responder = Responder { context, metrics, domain: self.domain, share, room };
        let mut server = Server::new(responder.clone());
        server.register_socket(self.udp);
        let datagrams = async {
            if let Err(error) = server.block_until_done().await {
                tracing::error!(%error, "the DNS listener has stopped");
            }
        };
        stopping.run_until_cancelled(join(datagrams, tcp::serve(self.tcp, responder))).await;
    }
}
