//! The chore that keeps the next segment ready, and recycles or removes purged ones.
//!
//! It syncs the directory after each step, so the files' numbers have no gap after any crash.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

use super::queue::{Queue, RETRY};
use super::segment::{Segment, sector_start};
use crate::config::LogSizes;
use crate::host::{Chore, NextStep};
use crate::storage::disk::Directory;
use crate::storage::error::StorageError;

/// Enough full-sized segments to last from one snapshot to the next without writing zeros.
const MOST_READY: usize = 6;

pub struct Spares {
    pool: Mutex<Pool>,
    preparer: AtomicWaker,
}

struct Pool {
    ready: VecDeque<Arc<Segment>>,
    retired: VecDeque<Arc<Segment>>,
    closing: bool,
}

impl Spares {
    pub fn new(ready: VecDeque<Arc<Segment>>) -> Self {
        Self {
            pool: Mutex::new(Pool { ready, retired: VecDeque::new(), closing: false }),
            preparer: AtomicWaker::new(),
        }
    }

    pub fn has_one(&self) -> bool {
        !self.pool.lock().ready.is_empty()
    }

    pub fn take(&self) -> Option<Arc<Segment>> {
        self.change(|pool| pool.ready.pop_front())
    }

    pub fn retire(&self, segment: Arc<Segment>) {
        self.change(|pool| pool.retired.push_back(segment));
    }

    pub fn close(&self) {
        self.change(|pool| pool.closing = true);
    }

    fn change<T>(&self, change: impl FnOnce(&mut Pool) -> T) -> T {
        let result = change(&mut self.pool.lock());
        self.preparer.wake();
        result
    }
}

pub struct Preparer {
    pub dir: Directory,
    pub queue: Arc<Queue>,
    pub spares: Arc<Spares>,
    pub sizes: LogSizes,
    /// The number and capacity of the newest segment.
    pub newest: (u32, u64),
}

impl Chore for Preparer {
    fn step(&mut self, waker: &Waker) -> NextStep {
        self.spares.preparer.register(waker);
        let mut pool = self.spares.pool.lock();
        let retired = pool.retired.pop_front();
        let ready = pool.ready.len();
        let closing = pool.closing;
        drop(pool);
        match retired.map(|retired| self.dispose(retired, ready)) {
            Some(Ok(Some(recycled))) => self.admit(recycled),
            Some(Ok(None)) => NextStep::Again,
            Some(Err(error)) => {
                self.queue.fail(&error.into());
                NextStep::Done
            }
            None if closing => NextStep::Done,
            None if ready > 0 => NextStep::Idle,
            None => self.create(),
        }
    }
}

impl Preparer {
    fn create(&mut self) -> NextStep {
        let capacity = (2 * self.newest.1).next_power_of_two().min(self.sizes.largest_segment);
        match Segment::create(&self.dir, self.newest.0 + 1, capacity) {
            Ok(segment) => self.admit(segment),
            Err(error) => {
                let is_full = matches!(error, StorageError::Full { .. });
                self.queue.state.lock().obstacle = (!is_full).then(|| error.to_string());
                if !self.queue.no_spare.swap(true, Relaxed) {
                    tracing::error!(%error, "cannot prepare the log's next segment: writes are refused");
                }
                NextStep::Retry(RETRY)
            }
        }
    }

    fn admit(&mut self, segment: Segment) -> NextStep {
        self.newest = (segment.number, segment.capacity);
        if self.queue.no_spare.swap(false, Relaxed) {
            self.queue.state.lock().obstacle = None;
            tracing::info!("the log has room again");
        }
        self.spares.pool.lock().ready.push_back(Arc::new(segment));
        NextStep::Again
    }

    /// A recycled segment needs no clearing: its sectors carry its old number.
    fn dispose(&self, retired: Arc<Segment>, ready: usize) -> Result<Option<Segment>, StorageError> {
        let number = self.newest.0 + 1;
        let capacity = sector_start(retired.file.size()?);
        let full_sized = (self.sizes.largest_segment..=2 * self.sizes.largest_segment).contains(&capacity);
        let has_reader = Arc::strong_count(&retired) > 1;
        let recycled = if ready < MOST_READY
            && full_sized
            && !has_reader
            && let Ok(file) = self.dir.rename(&retired.file, &Segment::name(number))
        {
            Some(Segment { number, file, capacity })
        } else {
            self.dir.remove(&Segment::name(retired.number))?;
            None
        };
        self.dir.sync()?;
        Ok(recycled)
    }
}
