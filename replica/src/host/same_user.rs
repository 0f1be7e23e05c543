//! Asks the kernel who owns the other end of a loopback connection.

use std::io;
use std::net::SocketAddr;

use procfs::ProcError;
use procfs::net::{TcpNetEntry, TcpState};
use rustix::process::geteuid;

use crate::peer::refusal;

pub(super) async fn check_caller(caller: SocketAddr, own: SocketAddr) -> io::Result<()> {
    // The kernel shows a socket that its process has closed as root's.
    check(caller, move |socket| {
        socket.inode != 0 && is_same(socket.local_address, caller) && is_same(socket.remote_address, own)
    })
    .await
}

pub(super) async fn check_listener(address: SocketAddr) -> io::Result<()> {
    check(address, move |socket| {
        let local = socket.local_address;
        let is_wildcard = local.ip().is_unspecified() && local.port() == address.port();
        socket.state == TcpState::Listen && (is_wildcard || is_same(local, address))
    })
    .await
}

fn is_same(a: SocketAddr, b: SocketAddr) -> bool {
    (a.ip().to_canonical(), a.port()) == (b.ip().to_canonical(), b.port())
}

async fn check(peer: SocketAddr, is_its: impl Fn(&TcpNetEntry) -> bool + Send + 'static) -> io::Result<()> {
    let find = move || {
        // A kernel may have no IPv6.
        let mut sockets = procfs::net::tcp()?.into_iter().chain(procfs::net::tcp6().unwrap_or_default());
        Ok(sockets.find(is_its).map(|socket| socket.uid))
    };
    let unknown = |error: ProcError| {
        refusal(format!("cannot tell who the peer at {peer} is ({error}): set a cluster secret"))
    };
    match tokio::task::spawn_blocking(find).await?.map_err(unknown)? {
        Some(user) if user == geteuid().as_raw() || user == 0 => Ok(()),
        Some(user) => Err(refusal(format!(
            "the peer at {peer} runs as user {user}: members that run as different users need a cluster secret"
        ))),
        None => Err(io::Error::new(io::ErrorKind::ConnectionReset, format!("the peer at {peer} has gone"))),
    }
}
