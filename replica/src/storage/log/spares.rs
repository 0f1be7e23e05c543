//! The thread that keeps the next segment ready, and recycles or removes purged ones.
//!
//! It syncs the directory after each step, so the files' numbers have no gap after any crash.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Sizes;
use super::queue::{Queue, RETRY};
use super::segment::{Segment, sector_start};
use crate::storage::StorageError;
use crate::storage::disk::Directory;

/// Enough full-sized segments to last from one snapshot to the next without writing zeros.
const MOST_READY: usize = 6;

pub struct Spares {
    pool: Mutex<Pool>,
    wake: Condvar,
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
            wake: Condvar::new(),
        }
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
        self.wake.notify_one();
        result
    }
}

pub struct Preparer {
    pub dir: Directory,
    pub queue: Arc<Queue>,
    pub spares: Arc<Spares>,
    pub sizes: Sizes,
    /// The number and capacity of the newest segment.
    pub newest: (u32, u64),
}

impl Preparer {
    pub fn run(mut self) {
        let spares = self.spares.clone();
        let mut pool = spares.pool.lock();
        loop {
            if let Some(retired) = pool.retired.pop_front() {
                let ready = pool.ready.len();
                match MutexGuard::unlocked(&mut pool, || self.dispose(retired, ready)) {
                    Ok(recycled) => pool.ready.extend(recycled.map(|segment| self.admit(segment))),
                    Err(error) => return self.queue.fail(&error.into()),
                }
            } else if pool.closing {
                return;
            } else if !pool.ready.is_empty() {
                spares.wake.wait(&mut pool);
            } else {
                let capacity = (2 * self.newest.1).next_power_of_two().min(self.sizes.largest_segment);
                match MutexGuard::unlocked(&mut pool, || {
                    Segment::create(&self.dir, self.newest.0 + 1, capacity)
                }) {
                    Ok(segment) => pool.ready.push_back(self.admit(segment)),
                    Err(error) => {
                        if !self.queue.no_spare.swap(true, Relaxed) {
                            tracing::error!(%error, "no room for the log's next segment: writes are refused");
                        }
                        let idle = |pool: &mut Pool| !pool.closing && pool.retired.is_empty();
                        spares.wake.wait_while_for(&mut pool, idle, RETRY);
                    }
                }
            }
        }
    }

    fn admit(&mut self, segment: Segment) -> Arc<Segment> {
        self.newest = (segment.number, segment.capacity);
        if self.queue.no_spare.swap(false, Relaxed) {
            tracing::info!("the log has room again");
        }
        Arc::new(segment)
    }

    /// A recycled segment needs no clearing: its sectors carry its old number.
    fn dispose(&self, retired: Arc<Segment>, ready: usize) -> Result<Option<Segment>, StorageError> {
        let (number, capacity) = (self.newest.0 + 1, sector_start(retired.file.size()?));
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
