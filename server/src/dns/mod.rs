//! DNS: registered services by name. It passes no query on to another server.

mod name_servers;
mod responder;
mod tcp;
mod udp;
mod zone;

use std::io;
use std::sync::Arc;

use futures_util::future::join3;
use tokio::net::TcpListener;

use self::responder::Responder;
use crate::settings::DnsSettings;
use crate::{Context, listener};

pub(crate) struct Sockets {
    udp: udp::Socket,
    tcp: TcpListener,
    settings: DnsSettings,
}

impl Sockets {
    pub async fn bind(settings: &DnsSettings) -> io::Result<Self> {
        let tcp = listener::bind(&settings.listen).await?;
        Ok(Self { udp: udp::Socket::bind(tcp.local_addr()?).await?, tcp, settings: settings.clone() })
    }

    pub async fn serve(self, context: Arc<Context>) {
        let responder = Arc::new(Responder::new(context.clone(), self.settings));
        let serving = join3(
            udp::serve(self.udp, responder.clone()),
            tcp::serve(self.tcp, responder.clone()),
            responder.name_servers.follow_members(&context.replica),
        );
        context.stopping.run_until_cancelled(serving).await;
    }
}
