//! The operating system as a member's host.

use std::io;
use std::sync::Arc;
use std::task::Wake;
use std::thread::{self, Thread};
use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use super::interface::{Chore, Host, JoinHandle, Listener, NextStep, Socket};
use super::names::Names;
use super::same_user;

#[derive(Default)]
pub struct OsHost {
    names: Names,
    same_user_only: bool,
}

impl OsHost {
    /// For peers on loopback that have no secret to prove themselves with: each must run as this process's user.
    pub fn trusting_own_user() -> Self {
        Self { same_user_only: true, ..Self::default() }
    }
}

impl Host for OsHost {
    fn wall_clock_ms(&self) -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
    }

    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Socket>>> {
        Box::pin(async move {
            let socket = TcpStream::connect(&*self.names.resolve(address).await?).await?;
            if self.same_user_only {
                same_user::check_listener(socket.peer_addr()?)?;
            }
            without_delay(socket)
        })
    }

    fn listen<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Listener>> {
        Box::pin(async move {
            let listener = TcpListener::bind(address).await?;
            let accepted = stream::poll_fn(move |context| listener.poll_accept(context).map(Some));
            let same_user_only = self.same_user_only;
            let named = accepted.map(move |accepted| {
                let (socket, caller) = accepted?;
                if same_user_only {
                    same_user::check_caller(caller, socket.local_addr()?)?;
                }
                Ok((without_delay(socket)?, caller.ip().to_string()))
            });
            Ok(named.boxed())
        })
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        tokio::task::spawn_blocking(work);
    }

    fn spawn_chore(&self, name: &str, mut chore: Box<dyn Chore>) -> io::Result<JoinHandle> {
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
            let waker = Arc::new(Unpark(thread::current())).into();
            loop {
                match chore.step(&waker) {
                    NextStep::Again => {}
                    NextStep::Idle => thread::park(),
                    NextStep::Retry(pause) => thread::park_timeout(pause),
                    NextStep::Done => return,
                }
            }
        })?;
        Ok(Box::new(|| drop(thread.join())))
    }

    fn spawn_runtime(&self, name: &str, end: CancellationToken) -> io::Result<Handle> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        thread::Builder::new().name(name.to_owned()).spawn(move || {
            runtime.block_on(end.cancelled());
            runtime.shutdown_background();
        })?;
        Ok(handle)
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
