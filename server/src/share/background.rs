//! Threads for work that is too long for a task's turn, such as a large reply.

use std::sync::Arc;

use latchd_replica::host::Host;
use latchd_replica::{ClientId, FairQueue};
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Work on more items than this, or on as many half kibibytes, is not done on the threads that serve clients.
pub(crate) const LARGE: usize = 256;
/// A weight is only a guess, and no job should wait long for a wrong one.
const HEAVIEST: usize = 64 * LARGE;

/// `None` if it is quick to decode and plan, even if it consists of tiny items.
pub(crate) fn weight_of_request(bytes: &[u8]) -> Option<usize> {
    Some(bytes.len() / 64).filter(|weight| *weight >= LARGE)
}

#[derive(Default)]
struct Jobs {
    waiting: FairQueue<Box<dyn FnOnce() + Send>>,
    threads: usize,
}

pub(super) struct Background {
    host: Arc<dyn Host>,
    most_threads: usize,
    jobs: Mutex<Jobs>,
}

impl Background {
    pub fn new(host: Arc<dyn Host>, most_threads: usize) -> Arc<Self> {
        Arc::new(Self { host, most_threads, jobs: Mutex::default() })
    }

    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        client: ClientId,
        weight: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let (done, result) = oneshot::channel();
        let span = tracing::Span::current();
        let job = move || {
            if !done.is_closed() {
                drop(done.send(span.in_scope(work)));
            }
        };
        let needs_thread = {
            let mut jobs = self.jobs.lock();
            jobs.waiting.push(client, weight.clamp(1, HEAVIEST), Box::new(job));
            let needs_thread = jobs.threads < self.most_threads;
            jobs.threads += usize::from(needs_thread);
            needs_thread
        };
        if needs_thread {
            let background = self.clone();
            self.host.spawn_blocking(Box::new(move || background.work()));
        }
        result.await.expect("a job is dropped unfinished only if it panics")
    }

    fn work(&self) {
        loop {
            let mut jobs = self.jobs.lock();
            let Some(job) = jobs.waiting.pop() else {
                jobs.threads -= 1;
                return;
            };
            drop(jobs);
            job();
        }
    }
}
