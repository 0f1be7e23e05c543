//! A client's connection, as every protocol gets it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

const LINGER: Duration = Duration::from_secs(1);
const READ_AHEAD_BYTES: usize = 16 << 10;
/// For a caller that closes its side right after its request.
const LAST_ANSWER: Duration = Duration::from_millis(100);

/// The other end of a connection. Every HTTP and gRPC request has one in its extensions.
#[derive(Clone, Debug)]
pub struct Remote {
    pub address: SocketAddr,
    /// The subject of its verified client certificate.
    pub certificate: Option<Arc<str>>,
}

/// Cancelling it closes an HTTP connection once its open requests have ended. Each of those has it in its
/// extensions.
#[derive(Clone)]
pub(crate) struct GoAway(pub CancellationToken);

/// A connection, with TLS taken off.
pub(crate) struct Socket {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
}

impl Socket {
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self { reader: Box::new(reader), writer: Box::new(writer) }
    }

    /// Ends `serve` when the caller hangs up. hyper does not notice that while it has bytes of a later request.
    pub async fn until_caller_leaves<F: Future<Output = ()>>(mut self, serve: impl FnOnce(Self) -> F) {
        let (mut passed_on, reader) = tokio_util::io::simplex::new(READ_AHEAD_BYTES);
        let serving = serve(Self { reader: Box::new(reader), writer: self.writer });
        let leaving = async {
            drop(tokio::io::copy(&mut self.reader, &mut passed_on).await);
            drop(passed_on.shutdown().await);
            tokio::time::sleep(LAST_ANSWER).await;
        };
        tokio::select! {
            biased;
            () = leaving => {}
            () = serving => {}
        }
    }

    /// Sends `last_words` and closes. Closing with input unread would reset the connection and lose them.
    pub async fn finish(mut self, last_words: &[u8], patience: Duration) {
        let say = async {
            self.writer.write_all(last_words).await?;
            self.writer.shutdown().await
        };
        if let Ok(Ok(())) = timeout(patience, say).await {
            let _ = timeout(LINGER, tokio::io::copy(&mut self.reader, &mut tokio::io::sink())).await;
        }
    }
}
