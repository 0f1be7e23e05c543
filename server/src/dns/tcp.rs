//! DNS over TCP.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use hickory_server::net::xfer::Protocol;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::codec::LengthDelimitedCodec;

use super::responder::{Responder, Route};
use crate::listener::{self, ConnectionLimiter};
use crate::settings::ConnectionLimits;

const CONNECTIONS_PER_ADDRESS: usize = 256;
const IDLE: Duration = Duration::from_secs(5);

pub(super) async fn serve(listener: TcpListener, responder: Arc<Responder>) {
    let context = &responder.context;
    let limits = ConnectionLimits {
        total: context.settings.limits.side_total,
        per_address: CONNECTIONS_PER_ADDRESS,
        ..context.settings.limits
    };
    let limiter = ConnectionLimiter::new(limits);
    let mut connections = JoinSet::new();
    loop {
        let (stream, address) = listener::accept(&listener, context).await;
        while connections.try_join_next().is_some() {}
        let Ok(slot) = limiter.admit(address.ip()) else {
            context.note_refusal(address, "limit", "too many connections to the DNS port");
            continue;
        };
        let responder = responder.clone();
        connections.spawn(async move {
            converse(stream, address, &responder).await;
            drop(slot);
        });
    }
}

/// Ends with the first query that is late or gets no answer, or the first reply that is not taken.
async fn converse(stream: TcpStream, asker: SocketAddr, responder: &Arc<Responder>) {
    let Ok(asked) = stream.local_addr() else { return };
    let route = Route { asker, asked: asked.ip(), protocol: Protocol::Tcp };
    let mut messages = LengthDelimitedCodec::builder().length_field_type::<u16>().new_framed(stream);
    while let Ok(Some(Ok(query))) = timeout(IDLE, messages.next()).await
        && let Some(answer) = responder.admit(&query, route)
        && let Some(reply) = answer.await
        && let Ok(Ok(())) = timeout(IDLE, messages.send(Bytes::from(reply))).await
    {}
}
