//! The trait through which a member reaches its machine.

use std::io;
use std::task::Waker;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for S {}

/// Each connection that comes in, and the host that it comes from.
pub type Listener = BoxStream<'static, io::Result<(Box<dyn Socket>, String)>>;

/// Work on the disk that goes on for as long as the log is open. A step may block, but never waits for work.
pub trait Chore: Send {
    /// `waker` is woken when there is more to do after `Idle`.
    fn step(&mut self, waker: &Waker) -> NextStep;
}

/// When a chore wants its next step.
pub enum NextStep {
    Again,
    Idle,
    /// Idle, but for no longer than this.
    Retry(Duration),
    Done,
}

/// Returns once a chore is done.
pub type JoinHandle = Box<dyn FnOnce() + Send + Sync>;

pub trait Host: Send + Sync + 'static {
    /// Milliseconds since 1970.
    fn wall_clock_ms(&self) -> i64;
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Socket>>>;
    fn listen<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Listener>>;
    /// Runs work that blocks, without holding up any task.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);
    fn spawn_chore(&self, name: &str, chore: Box<dyn Chore>) -> io::Result<JoinHandle>;

    /// A runtime whose tasks wait for no others. It runs until `end` is cancelled.
    fn spawn_runtime(&self, name: &str, end: CancellationToken) -> io::Result<Handle>;
}

impl dyn Host {
    /// `spawn_blocking`, with a result.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        let (done, result) = oneshot::channel();
        self.spawn_blocking(Box::new(move || drop(done.send(work()))));
        result.await.map_err(|_| io::Error::other("work on the disk was cut short"))
    }
}

/// A peer is not who it should be. Unlike a broken connection, that is worth a line in the log.
pub(crate) fn refusal(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, why)
}
