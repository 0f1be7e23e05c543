//! Shares a member's processors out among its clients, so that one client's load hardly delays another.
//!
//! Each task of a connection runs under the `scheduler`, and keeps its turns short with a `TimeSlice` and a `Paced`
//! socket. Work that cannot be cut short goes to the `background` threads.

mod background;
mod demand;
mod paced;
mod run_queue;
mod scheduler;
mod time_slice;

use std::sync::Arc;

use latchd_replica::ClientId;
use latchd_replica::host::Host;
use tokio::task::JoinHandle;

use self::background::Background;
pub(crate) use self::background::{LARGE, weight_of_request};
use self::demand::{YIELD, Yield};
pub(crate) use self::paced::Paced;
use self::scheduler::{Client, Purpose, Scheduler};
pub(crate) use self::time_slice::TimeSlice;

pub(crate) struct Processors {
    scheduler: Arc<Scheduler>,
    background: Arc<Background>,
}

impl Processors {
    /// There are as many background threads as the present runtime has.
    pub fn new(host: Arc<dyn Host>) -> Self {
        let threads = tokio::runtime::Handle::current().metrics().num_workers();
        Self { scheduler: Scheduler::new(threads), background: Background::new(host, threads) }
    }

    pub async fn let_clients_run(&self) {
        self.scheduler.let_others_run().await;
    }

    /// For a new client.
    pub fn share(&self) -> Share {
        Share {
            client: Client::new(),
            scheduler: self.scheduler.clone(),
            background: self.background.clone(),
        }
    }
}

/// One client's.
#[derive(Clone)]
pub(crate) struct Share {
    client: Arc<Client>,
    scheduler: Arc<Scheduler>,
    background: Arc<Background>,
}

impl Share {
    pub fn client(&self) -> ClientId {
        self.client.id
    }

    /// Runs `work` in this client's turns.
    pub fn run<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        self.scheduler.run(self.client.clone(), Purpose::Requests, work)
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        tokio::spawn(self.run(work))
    }

    pub fn spawn_behind_requests(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.scheduler.run(self.client.clone(), Purpose::Events, work));
    }

    /// `weight` is about how many items `work` goes through. It is not begun if the caller has gone by then.
    pub async fn in_background<T: Send + 'static>(
        &self,
        weight: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        self.background.run(self.client.id, weight, work).await
    }

    /// Runs `work` at once if it is small, and otherwise in the background.
    pub async fn by_weight<T: Send + 'static>(
        &self,
        weight: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if weight < LARGE { work() } else { self.in_background(weight, work).await }
    }

    /// Comes before a long piece of work, so that the turn which has it counts as long.
    pub async fn begin_long_turn(&self) {
        if self.scheduler.is_crowded() {
            YIELD.set(Some(Yield::BeforeLongTurn));
            tokio::task::yield_now().await;
        }
    }

    pub fn time_slice(&self) -> TimeSlice {
        TimeSlice::new(self.scheduler.clone())
    }

    pub fn paced<T>(&self, inner: T) -> Paced<T> {
        Paced::new(inner, self.scheduler.clone())
    }
}
