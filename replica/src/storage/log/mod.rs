//! The Raft log: a write-ahead log of pre-written segments, with its newest entries in memory.

mod batch;
mod contents;
mod index;
mod queue;
mod raft;
mod recovery;
mod segment;
mod spares;
mod writer;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use self::contents::Contents;
use self::queue::Queue;
pub(crate) use self::recovery::Recovered;
use self::spares::{Preparer, Spares};
use self::writer::Writer;
use super::disk::Directory;
use super::error::StorageError;
use super::locks::Locks;
use crate::config::Config;
use crate::host::{Host, JoinHandle};

/// The log and the vote. Dropping the last clone waits for queued writes.
#[derive(Clone)]
pub struct LogStore(Arc<Running>);

struct Running {
    queue: Arc<Queue>,
    spares: Arc<Spares>,
    host: Arc<dyn Host>,
    chores: Vec<JoinHandle>,
    _locks: Arc<Locks>,
}

impl LogStore {
    /// `log` has been repaired, so it has a segment to write to.
    pub(super) fn start(
        dir: Directory,
        log: Recovered,
        config: &Config,
        locks: Arc<Locks>,
    ) -> Result<Self, StorageError> {
        let host = &config.host;
        let sizes = config.log_sizes;
        let recovered_bytes = log.used_bytes();
        let queue = Arc::new(Queue::new(Contents::new(log.hard_state, log.index), recovered_bytes));
        let mut sealed = log.segments;
        let ready: VecDeque<_> = sealed.drain(log.sealed + 1..).map(|spare| spare.segment).collect();
        let open = sealed.remove(log.sealed);
        let newest = ready.back().unwrap_or(&open.segment);
        let newest = (newest.number, newest.capacity);
        let spares = Arc::new(Spares::new(ready));

        let writer = Writer::new(queue.clone(), spares.clone(), sealed.into(), open, sizes.tail);
        let preparer =
            Preparer { dir: dir.clone(), queue: queue.clone(), spares: spares.clone(), sizes, newest };
        let mut running = Running { queue, spares, host: host.clone(), chores: Vec::new(), _locks: locks };
        let failed = || StorageError::io("start a thread for", &dir.path);
        running.chores.push(host.spawn_chore("log-writer", Box::new(writer)).map_err(failed())?);
        running.chores.push(host.spawn_chore("log-spares", Box::new(preparer)).map_err(failed())?);
        Ok(Self(Arc::new(running)))
    }

    /// The bytes of log found at start, plus those written since. It never falls.
    pub fn appended_bytes(&self) -> u64 {
        self.0.queue.appended_bytes.load(Relaxed)
    }

    /// Why it has no room, unless that is a full disk.
    pub(crate) fn obstacle(&self) -> Option<String> {
        self.0.queue.state.lock().obstacle.clone()
    }

    /// Why it takes no more changes, and never will.
    pub(crate) fn failure(&self) -> Option<std::io::Error> {
        self.0.queue.state.lock().failure.as_ref().map(queue::copy_of)
    }

    pub(crate) async fn failed(&self) -> std::io::Error {
        self.0.queue.failed.cancelled().await;
        self.failure().expect("the cause is noted first")
    }

    pub(crate) fn fail(&self, error: &std::io::Error) {
        self.0.queue.fail(error);
    }

    /// False while the disk is too full for the next segment. It turns true again by itself.
    pub fn has_room(&self) -> bool {
        !self.0.queue.no_spare.load(Relaxed) && !self.0.queue.stalled.load(Relaxed)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.queue.state.lock().closing = true;
        self.queue.writer.wake();
        // The writer ends first, so that the segments it retires last are still dealt with.
        for join in self.chores.drain(..) {
            join();
            self.spares.close();
        }
    }
}
