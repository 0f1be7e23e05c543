//! DNS over TCP. hickory's own listener accepts any number of connections.

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::StreamExt;
use hickory_server::net::runtime::TokioTime;
use hickory_server::net::runtime::iocompat::AsyncIoTokioAsStd;
use hickory_server::net::tcp::TcpStream as Messages;
use hickory_server::net::xfer::Protocol;
use hickory_server::server::{Request, RequestHandler, ResponseHandle, TimeoutStream};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::responder::Responder;
use crate::listener::{self, ConnectionLimiter};
use crate::settings::ConnectionLimits;

const CONNECTIONS_PER_ADDRESS: usize = 256;
const IDLE: Duration = Duration::from_secs(5);
const UNSENT_REPLIES: usize = 32;

pub(super) async fn serve(listener: TcpListener, responder: Responder) {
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

/// Ends with the first message that is late or malformed.
async fn converse(stream: TcpStream, address: SocketAddr, responder: &Responder) {
    let (messages, replies) =
        Messages::from_stream_with_buffer_size(AsyncIoTokioAsStd(stream), address, UNSENT_REPLIES);
    let mut messages = TimeoutStream::new(messages, IDLE);
    while let Some(Ok(message)) = messages.next().await
        && let Ok(request) = Request::from_bytes(message.into_parts().0, address, Protocol::Tcp)
    {
        let out = ResponseHandle::new(address, replies.clone(), Protocol::Tcp);
        responder.handle_request::<_, TokioTime>(&request, out).await;
    }
}
