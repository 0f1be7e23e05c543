//! DNS over UDP.
//!
//! On a wildcard address the kernel would choose each reply's source by its route, and a resolver drops a reply
//! that is not from the address that it asked. So each reply names its source.

use std::io::{self, IoSliceMut};
use std::net::SocketAddr;
use std::sync::Arc;

use hickory_server::net::xfer::Protocol;
use quinn_udp::{RecvMeta, Transmit, UdpSocketState};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::task::JoinSet;

use super::responder::{Responder, Route};

pub(super) struct Socket {
    socket: UdpSocket,
    state: UdpSocketState,
    address: SocketAddr,
}

impl Socket {
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = UdpSocket::bind(address).await?;
        Ok(Self { state: UdpSocketState::new((&socket).into())?, socket, address })
    }

    async fn receive(&self, buffer: &mut [u8]) -> io::Result<RecvMeta> {
        let mut received = [RecvMeta::default()];
        let read = || self.state.recv((&self.socket).into(), &mut [IoSliceMut::new(buffer)], &mut received);
        self.socket.async_io(Interest::READABLE, read).await?;
        Ok(received[0])
    }

    /// A reply that cannot be sent is lost, as on the network.
    fn send(&self, contents: &[u8], route: Route) {
        let (destination, src_ip) = (route.asker, Some(route.asked));
        let transmit = Transmit { destination, src_ip, contents, ecn: None, segment_size: None };
        drop(self.state.try_send((&self.socket).into(), &transmit));
    }
}

pub(super) async fn serve(socket: Socket, responder: Arc<Responder>) {
    let socket = Arc::new(socket);
    let mut buffer = vec![0; u16::MAX.into()];
    let mut answering = JoinSet::new();
    loop {
        let received = match socket.receive(&mut buffer).await {
            Ok(received) => received,
            Err(error) => {
                responder.context.warn_sparingly(format_args!("cannot receive a DNS query: {error}"));
                continue;
            }
        };
        while answering.try_join_next().is_some() {}
        let asked = received.dst_ip.unwrap_or(socket.address.ip());
        let route = Route { asker: received.addr, asked, protocol: Protocol::Udp };
        // The kernel may join several datagrams of one sender.
        for query in buffer[..received.len].chunks(received.stride.max(1)) {
            let Some(answer) = responder.admit(query, route) else { continue };
            let socket = socket.clone();
            answering.spawn(async move {
                if let Some(reply) = answer.await {
                    socket.send(&reply, route);
                }
            });
        }
    }
}
