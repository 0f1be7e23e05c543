//! Asks the kernel who owns the other end of a loopback connection.
//!
//! It looks one socket up by its addresses. Reading `/proc/net/tcp` would take longer with every client.

use std::io;
use std::net::{IpAddr, SocketAddr};

use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::SockDiagMessage;
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP, TCP_LISTEN};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, InetResponseHeader, SocketId, StateFlags};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};
use rustix::process::geteuid;

use super::interface::refusal;

/// In place of the kernel's own id of the socket.
const ANY_COOKIE: [u8; 8] = [0xff; 8];

pub(super) fn check_caller(caller: SocketAddr, own: SocketAddr) -> io::Result<()> {
    // The kernel shows a socket that its process has closed as root's, and falls back on a listener.
    let is_open = |socket: &InetResponseHeader| socket.inode != 0 && socket.state != TCP_LISTEN;
    check(caller, look_up(caller, own).map(|socket| socket.filter(is_open)))
}

pub(super) fn check_listener(address: SocketAddr) -> io::Result<()> {
    // It has just taken a connection, so a kernel that does not find it has no `tcp_diag`.
    let found = |socket: Option<_>| socket.map(Some).ok_or(io::ErrorKind::Unsupported.into());
    check(address, look_up(address, SocketAddr::new(address.ip(), 0)).and_then(found))
}

fn check(peer: SocketAddr, socket: io::Result<Option<InetResponseHeader>>) -> io::Result<()> {
    let unknown =
        |error| refusal(format!("cannot tell who the peer at {peer} is ({error}): set a cluster secret"));
    match socket.map_err(unknown)?.map(|socket| socket.uid) {
        Some(user) if user == geteuid().as_raw() || user == 0 => Ok(()),
        Some(user) => Err(refusal(format!(
            "the peer at {peer} runs as user {user}: members that run as different users need a cluster secret"
        ))),
        None => Err(io::Error::new(io::ErrorKind::ConnectionReset, format!("the peer at {peer} has gone"))),
    }
}

/// The socket at `local` that a packet from `remote` would reach. The kernel answers within the call.
fn look_up(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<InetResponseHeader>> {
    let socket_id = SocketId {
        source_address: local.ip().to_canonical(),
        source_port: local.port(),
        destination_address: remote.ip().to_canonical(),
        destination_port: remote.port(),
        interface_id: 0,
        cookie: ANY_COOKIE,
    };
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family: if matches!(socket_id.source_address, IpAddr::V4(_)) { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id,
    }));
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut buffer = [0; 4096];
    request.serialize(&mut buffer);

    let kernel = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )?;
    net::send(&kernel, &buffer[..request.buffer_len()], SendFlags::empty())?;
    let (length, _) = net::recv(&kernel, &mut buffer, RecvFlags::DONTWAIT)?;
    match NetlinkMessage::deserialize(&buffer[..length]).map_err(io::Error::other)?.payload {
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) => Ok(Some(found.header)),
        NetlinkPayload::Error(error) if error.to_io().kind() != io::ErrorKind::NotFound => Err(error.to_io()),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn both_ends_are_found_while_they_are_open() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let stream = TcpStream::connect(address).unwrap();
        let caller = stream.local_addr().unwrap();
        assert_eq!(look_up(caller, address).unwrap().unwrap().uid, geteuid().as_raw());
        check_listener(address).unwrap();
        check_caller(caller, address).unwrap();
        drop(stream);
        assert_eq!(check_caller(caller, address).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    }
}
