//! What a member needs of its machine, beside a disk and tokio: sockets, threads and the time of day.

use std::io;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

pub trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for S {}

/// Each connection that comes in, and the host that it comes from.
pub type Listener = BoxStream<'static, io::Result<(Box<dyn Socket>, String)>>;

/// Work on the disk that goes on for as long as the log is open. A step may block, but never waits for work.
pub trait Chore: Send {
    /// `waker` is woken when there is more to do after `Idle`.
    fn step(&mut self, waker: &Waker) -> Step;
}

/// When a chore wants its next step.
pub enum Step {
    Again,
    Idle,
    /// Idle, but for no longer than this.
    Retry(Duration),
    Done,
}

/// Returns once a chore is done.
pub type Join = Box<dyn FnOnce() + Send + Sync>;

pub trait Host: Send + Sync + 'static {
    /// Milliseconds since 1970.
    fn wall_clock_ms(&self) -> i64;
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Socket>>>;
    fn listen<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Listener>>;
    /// Runs work that blocks, without holding up any task.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);
    fn spawn_chore(&self, name: &str, chore: Box<dyn Chore>) -> io::Result<Join>;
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

/// The operating system.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsHost;

impl Host for OsHost {
    fn wall_clock_ms(&self) -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
    }

    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Socket>>> {
        TcpStream::connect(address).map(|socket| without_delay(socket?)).boxed()
    }

    fn listen<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Listener>> {
        Box::pin(async move {
            let listener = TcpListener::bind(address).await?;
            let accepted = stream::poll_fn(move |context| listener.poll_accept(context).map(Some));
            let named = accepted.map(|accepted| {
                let (socket, caller) = accepted?;
                Ok((without_delay(socket)?, caller.ip().to_string()))
            });
            Ok(named.boxed())
        })
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        tokio::task::spawn_blocking(work);
    }

    fn spawn_chore(&self, name: &str, mut chore: Box<dyn Chore>) -> io::Result<Join> {
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
            let waker = Arc::new(Unpark(thread::current())).into();
            loop {
                match chore.step(&waker) {
                    Step::Again => {}
                    Step::Idle => thread::park(),
                    Step::Retry(pause) => thread::park_timeout(pause),
                    Step::Done => return,
                }
            }
        })?;
        Ok(Box::new(|| drop(thread.join())))
    }
}

fn without_delay(socket: TcpStream) -> io::Result<Box<dyn Socket>> {
    socket.set_nodelay(true)?;
    Ok(Box::new(socket))
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
