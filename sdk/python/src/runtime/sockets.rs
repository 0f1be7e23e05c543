//! Opens the clients' connections, and knows which are open, so that a forked child can close its copies.

use std::collections::BTreeSet;
use std::io::{IoSlice, Result};
use std::mem;
use std::os::fd::{AsRawFd, RawFd};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tonic::transport::{Channel, Endpoint, Error};
use tower::ServiceExt;

static OPEN: Mutex<BTreeSet<RawFd>> = Mutex::new(BTreeSet::new());

pub fn connect(endpoint: Endpoint) -> BoxFuture<'static, std::result::Result<Channel, Error>> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(endpoint.get_tcp_nodelay());
    tcp.set_keepalive(endpoint.get_tcp_keepalive());
    let connector = tcp.map_response(|stream: TokioIo<TcpStream>| {
        let stream = stream.into_inner();
        OPEN.lock().insert(stream.as_raw_fd());
        TokioIo::new(Socket(stream))
    });
    Box::pin(async move { endpoint.connect_with_connector(connector).await })
}

pub(super) fn close_inherited() {
    for socket in mem::take(&mut *OPEN.lock()) {
        // SAFETY: its owner is a task of the parent's runtime, which the child neither runs nor drops.
        unsafe { libc::close(socket) };
    }
}

struct Socket(TcpStream);

impl Drop for Socket {
    fn drop(&mut self) {
        OPEN.lock().remove(&self.0.as_raw_fd());
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, into: &mut ReadBuf) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll_read(context, into)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
