//! A member's machine, as the replica sees it.

use std::io;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use latchd_replica::host::{Chore, Host, JoinHandle, Listener, NextStep, Socket};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::world::process::local_clock;
use crate::world::{millis, network, now, sleep};

pub const PEER_PORT: u16 = 2888;
const SLOW_DISK_LATENCY: u64 = 30;
const START_MS: i64 = 1_800_000_000_000;

#[derive(Default)]
pub struct Condition {
    pub wall_clock_error_ms: i64,
    /// The most that one piece of work on the disk takes, in milliseconds.
    pub disk_latency: u64,
    pub disk_slow_until: Duration,
    pub disk_stalled_until: Duration,
}

#[derive(Clone, Default)]
pub struct SimulatedHost(pub Arc<Mutex<Condition>>);

impl SimulatedHost {
    async fn wait_for_disk(&self) {
        let Condition { disk_latency, disk_slow_until, disk_stalled_until, .. } = *self.0.lock();
        let most = if now() < disk_slow_until { SLOW_DISK_LATENCY } else { disk_latency };
        sleep(disk_stalled_until.saturating_sub(now()) + millis(0..most) + Duration::from_micros(1)).await;
    }
}

impl Host for SimulatedHost {
    fn wall_clock_ms(&self) -> i64 {
        START_MS + local_clock().as_millis() as i64 + self.0.lock().wall_clock_error_ms
    }

    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Socket>>> {
        network::connect(address).map(|socket| Ok(Box::new(socket?) as _)).boxed()
    }

    fn listen<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Listener>> {
        let mut accepted = network::listen(PEER_PORT);
        let sockets = stream::poll_fn(move |context| accepted.poll_recv(context));
        std::future::ready(Ok(sockets.map(|socket| Ok((Box::new(socket) as _, String::new()))).boxed()))
            .boxed()
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        let host = self.clone();
        tokio::spawn(async move {
            host.wait_for_disk().await;
            work();
        });
    }

    /// Time passes after each step that did something, so a crash can fall between a write and its sync.
    fn spawn_chore(&self, _: &str, mut chore: Box<dyn Chore>) -> io::Result<JoinHandle> {
        let (host, bell) = (self.clone(), Arc::new(Bell::default()));
        let waker = Waker::from(bell.clone());
        tokio::spawn(async move {
            loop {
                match chore.step(&waker) {
                    NextStep::Again => host.wait_for_disk().await,
                    NextStep::Idle => bell.0.notified().await,
                    NextStep::Retry(pause) => drop(tokio::time::timeout(pause, bell.0.notified()).await),
                    NextStep::Done => return,
                }
            }
        });
        Ok(Box::new(|| ()))
    }

    fn spawn_runtime(&self, _: &str, _: CancellationToken) -> io::Result<Handle> {
        Ok(Handle::current())
    }
}

#[derive(Default)]
struct Bell(Notify);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}
