//! One HTTP/1 or HTTP/2 connection.

use std::pin::pin;
use std::time::Duration;

use axum::{Extension, Router};
use futures_util::future::BoxFuture;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tower::Layer;

use super::Peer;
use crate::Context;

const STREAM_WINDOW: u32 = 4 << 20;
const CONNECTION_WINDOW: u32 = 16 << 20;
/// Each hold of a generated stub is a stream, and many may share a connection.
const MAX_STREAMS: u32 = 16_384;
const PING_EVERY: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

/// Boxed, because the compiler cannot otherwise prove that hyper's connection is `Send`.
pub(super) fn serve(
    io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    peer: Peer,
    routes: Router,
    context: &Context,
) -> BoxFuture<'_, ()> {
    let service = TowerToHyperService::new(Extension(peer).layer(routes));
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(context.settings.limits.handshake);
    builder
        .http2()
        .timer(TokioTimer::new())
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_concurrent_streams(MAX_STREAMS)
        .keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PING_TIMEOUT);
    Box::pin(async move {
        let mut connection = pin!(builder.serve_connection(TokioIo::new(io), service));
        let ended = match context.stopping.run_until_cancelled(connection.as_mut()).await {
            Some(ended) => ended,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = ended {
            tracing::debug!(%error, "an HTTP connection failed");
        }
    })
}
