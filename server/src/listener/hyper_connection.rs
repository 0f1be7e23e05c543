//! One HTTP/1 or HTTP/2 connection.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use axum::{Extension, Router};
use futures_util::future::BoxFuture;
use http_body_util::BodyExt;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tower::ServiceBuilder;

use crate::Context;
use crate::budget::Account;
use crate::grpc::STREAM_WINDOW;
use crate::share::Share;
use crate::socket::{GoAway, Remote};

const CONNECTION_WINDOW: u32 = 16 << 20;
/// Each hold of a generated stub is a stream, and many may share a connection.
const MAX_STREAMS: u32 = 16_384;
/// Proxies add tokens and certificates. Envoy lets 60 KiB through by default.
const HEADER_BYTES: u32 = 128 << 10;
const PING_EVERY: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

/// Boxed, because the compiler cannot otherwise prove that hyper's connection is `Send`.
pub(super) fn serve(
    io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    remote: Remote,
    account: Arc<Account>,
    share: Share,
    routes: Router,
    context: &Context,
) -> BoxFuture<'_, ()> {
    let closing = context.stopping.child_token();
    let service = ServiceBuilder::new()
        .layer(Extension(GoAway(closing.clone())))
        .layer(Extension(remote))
        .layer(Extension(account.clone()))
        .layer(Extension(share.clone()));
    // hyper keeps what a slow reader has not taken, for each of thousands of streams.
    let charge_frames = move |response: Response| {
        let account = account.clone();
        response.map(|body| body.map_frame(move |frame| frame.map_data(|data| account.attach(data))))
    };
    let service = TowerToHyperService::new(service.map_response(charge_frames).service(routes));
    let mut builder = Builder::new(share);
    builder.http1().timer(TokioTimer::new()).header_read_timeout(context.settings.limits.handshake);
    builder
        .http2()
        .timer(TokioTimer::new())
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_header_list_size(HEADER_BYTES)
        .max_concurrent_streams(MAX_STREAMS)
        // A client may cancel every call that it has at once, and any number over time. Going past either of
        // h2's own limits would end the connection, and with it other calls' holds.
        .max_pending_accept_reset_streams(MAX_STREAMS as usize)
        .max_local_error_reset_streams(None)
        .keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PING_TIMEOUT);
    Box::pin(async move {
        let mut connection = pin!(builder.serve_connection(TokioIo::new(io), service));
        let ended = match closing.run_until_cancelled(connection.as_mut()).await {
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

/// Each stream is a task, and runs in its connection's turns.
impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Share {
    fn execute(&self, stream: F) {
        self.spawn(stream);
    }
}
