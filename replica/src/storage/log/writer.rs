//! The thread that writes the log: one write and one sync for all that is waiting.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use metrics::{Counter, Gauge, Histogram, Unit};

use super::batch::{Encoded, Head};
use super::queue::{Queue, RETRY, copy_of};
use super::recovery::Scanned;
use super::segment::{SECTOR, framed_length};
use super::spares::Spares;
use crate::raft_types::Entry;
use crate::storage::StorageError;

const SLOW_SYNC: Duration = Duration::from_millis(500);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);
/// Buffers that a burst has grown past this are given back.
const BUFFER_KEPT: usize = 2 << 20;

pub struct Writer {
    queue: Arc<Queue>,
    spares: Arc<Spares>,
    sealed: VecDeque<Scanned>,
    open: Scanned,
    tail_budget: u64,
    sectors: Vec<u8>,
    warned: Option<Instant>,
    sync_seconds: Histogram,
    log_bytes: Gauge,
    written_bytes: Counter,
}

impl Writer {
    pub fn new(
        queue: Arc<Queue>,
        spares: Arc<Spares>,
        sealed: VecDeque<Scanned>,
        open: Scanned,
        tail_budget: u64,
    ) -> Self {
        const SYNC: &str = "latchd_fsync_duration_seconds";
        const HELD: &str = "latchd_log_bytes";
        const WRITTEN: &str = "latchd_log_written_bytes_total";
        metrics::describe_histogram!(SYNC, Unit::Seconds, "Time to sync one batch of the log.");
        metrics::describe_gauge!(HELD, Unit::Bytes, "Bytes of log on disk, without pre-written space.");
        metrics::describe_counter!(WRITTEN, Unit::Bytes, "Bytes of batches written to the log.");
        let log_bytes = metrics::gauge!(HELD);
        log_bytes.set(queue.appended_bytes.load(Relaxed) as f64);
        Self {
            queue,
            spares,
            sealed,
            open,
            tail_budget,
            sectors: Vec::new(),
            warned: None,
            sync_seconds: metrics::histogram!(SYNC),
            log_bytes,
            written_bytes: metrics::counter!(WRITTEN),
        }
    }

    /// Runs until the log fails, or is closed and has nothing waiting.
    pub fn run(mut self) {
        let (mut waiting, mut entries, mut encoded) = (Vec::new(), Vec::new(), Encoded::default());
        loop {
            let mut state = self.queue.state.lock();
            self.queue.wake.wait_while(&mut state, |state| state.waiting.is_empty() && !state.closing);
            if state.waiting.is_empty() {
                return;
            }
            std::mem::swap(&mut waiting, &mut state.waiting);
            let head = state.contents.take_change(&mut entries);
            drop(state);

            if let Err(error) = self.commit(&head, &entries, &mut encoded) {
                self.queue.fail(&error);
                waiting.into_iter().for_each(|done| done.io_completed(Err(copy_of(&error))));
                return;
            }
            waiting.drain(..).for_each(|done| done.io_completed(Ok(())));
            entries.clear();
            for buffer in [&mut encoded.bytes, &mut self.sectors] {
                buffer.clear();
                buffer.shrink_to(BUFFER_KEPT);
            }
        }
    }

    fn commit(&mut self, head: &Head, entries: &[Entry], encoded: &mut Encoded) -> io::Result<()> {
        encoded.fill(head, entries)?;
        self.roll_if_full(framed_length(encoded.bytes.len()))?;
        let offset = self.write(encoded)?;
        let (_, places) = encoded.parse(&self.open.segment, offset)?;
        let oldest = self.queue.state.lock().contents.written(head, places, self.tail_budget);
        let oldest = oldest.unwrap_or(self.open.segment.number);
        while let Some(purged) = self.sealed.pop_front_if(|sealed| sealed.segment.number < oldest) {
            self.log_bytes.decrement(purged.used as f64);
            self.spares.retire(purged.segment);
        }
        Ok(())
    }

    /// With no spare at hand the open segment just grows, which is slower but never waits.
    fn roll_if_full(&mut self, length: u64) -> io::Result<()> {
        let room_for_seal = SECTOR as u64;
        if self.open.used + length + room_for_seal > self.open.segment.capacity
            && self.open.used > 0
            && let Some(segment) = self.spares.take()
        {
            let mut seal = Encoded::default();
            seal.fill(&Head::Seal, &[])?;
            self.write(&mut seal)?;
            self.sealed.push_back(std::mem::replace(&mut self.open, Scanned { segment, used: 0 }));
        }
        Ok(())
    }

    /// Makes a batch durable, and returns its offset.
    fn write(&mut self, encoded: &mut Encoded) -> Result<u64, StorageError> {
        let offset = self.open.used;
        encoded.address_to(&self.open.segment);
        self.open.segment.frame(offset, &encoded.bytes, &mut self.sectors);
        self.write_when_there_is_room(offset)?;
        self.sync()?;
        let length = framed_length(encoded.bytes.len());
        self.open.used += length;
        self.queue.appended_bytes.fetch_add(length, Relaxed);
        self.written_bytes.increment(length);
        self.log_bytes.increment(length as f64);
        Ok(offset)
    }

    /// Unlike a failed sync, a refused write is safe to repeat.
    fn write_when_there_is_room(&self, offset: u64) -> Result<(), StorageError> {
        loop {
            match self.open.segment.file.write(&self.sectors, offset) {
                Err(error @ StorageError::Full { .. }) if !self.queue.state.lock().closing => {
                    if !self.queue.stalled.swap(true, Relaxed) {
                        tracing::error!(%error, "the log is waiting for space");
                    }
                    std::thread::sleep(RETRY);
                }
                written => {
                    self.queue.stalled.store(false, Relaxed);
                    return written;
                }
            }
        }
    }

    fn sync(&mut self) -> Result<(), StorageError> {
        let started = Instant::now();
        self.open.segment.file.sync()?;
        let took = started.elapsed();
        self.sync_seconds.record(took);
        if took >= SLOW_SYNC && self.warned.is_none_or(|warned| warned.elapsed() >= WARNING_INTERVAL) {
            self.warned = Some(Instant::now());
            let file = self.open.segment.file.path.display();
            tracing::warn!(%file, ?took, "the disk is slow, which delays every write; give the log its own");
        }
        Ok(())
    }
}
