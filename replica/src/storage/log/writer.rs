//! The chore that writes the log: one write and one sync for all that is waiting.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::{Duration, Instant};

use metrics::{Counter, Gauge, Histogram, Unit};
use openraft::storage::IOFlushed;

use super::batch::{Encoded, Head};
use super::queue::{Queue, RETRY, copy_of};
use super::recovery::Scanned;
use super::segment::{SECTOR, framed_length};
use super::spares::Spares;
use crate::host::{Chore, NextStep};
use crate::raft_types::{Entry, Types};
use crate::storage::error::StorageError;

const SLOW_SYNC: Duration = Duration::from_millis(500);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);
/// Buffers that a burst has grown past this are given back.
const BUFFER_KEPT: usize = 2 << 20;

/// How far the batch in hand has come.
enum Phase {
    Idle,
    Encoded(Head),
    Written(Head),
}

pub struct Writer {
    phase: Phase,
    /// Those who wait for the batch in hand.
    waiting: Vec<IOFlushed<Types>>,
    entries: Vec<Entry>,
    encoded: Encoded,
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
            phase: Phase::Idle,
            waiting: Vec::new(),
            entries: Vec::new(),
            encoded: Encoded::default(),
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

    fn take(&mut self, waker: &Waker) -> io::Result<NextStep> {
        self.queue.writer.register(waker);
        let mut state = self.queue.state.lock();
        if state.waiting.is_empty() {
            return Ok(if state.closing { NextStep::Done } else { NextStep::Idle });
        }
        std::mem::swap(&mut self.waiting, &mut state.waiting);
        let head = state.contents.take_change(&mut self.entries);
        drop(state);
        self.encoded.fill(&head, &self.entries)?;
        self.entries.clear();
        self.write_when_there_is_room(head)
    }

    /// Unlike a failed sync, a refused write is safe to repeat.
    fn write_when_there_is_room(&mut self, head: Head) -> io::Result<NextStep> {
        let written =
            self.roll_if_full()?.and_then(|()| write(&self.open, &mut self.encoded, &mut self.sectors));
        match written {
            Err(error @ StorageError::Full { .. }) if !self.queue.state.lock().closing => {
                if !self.queue.stalled.swap(true, Relaxed) {
                    tracing::error!(%error, "the log is waiting for space");
                }
                self.phase = Phase::Encoded(head);
                Ok(NextStep::Retry(RETRY))
            }
            written => {
                self.queue.stalled.store(false, Relaxed);
                written?;
                self.phase = Phase::Written(head);
                Ok(NextStep::Again)
            }
        }
    }

    /// With no spare at hand the open segment just grows, which is slower but never waits.
    /// The inner error is that of the write.
    fn roll_if_full(&mut self) -> io::Result<Result<(), StorageError>> {
        let length = framed_length(self.encoded.bytes.len());
        let room_for_seal = SECTOR as u64;
        if self.open.used + length + room_for_seal > self.open.segment.capacity
            && self.open.used > 0
            && self.spares.has_one()
        {
            let mut seal = Encoded::default();
            seal.fill(&Head::Seal, &[])?;
            if let Err(refused) = write(&self.open, &mut seal, &mut self.sectors) {
                return Ok(Err(refused));
            }
            self.make_durable(seal.bytes.len())?;
            let segment = self.spares.take().expect("only the writer takes spares");
            self.sealed.push_back(std::mem::replace(&mut self.open, Scanned { segment, used: 0 }));
        }
        Ok(Ok(()))
    }

    fn commit(&mut self, head: &Head) -> io::Result<NextStep> {
        let offset = self.open.used;
        self.make_durable(self.encoded.bytes.len())?;
        let (_, places) = self.encoded.parse(&self.open.segment, offset)?;
        let oldest = self.queue.state.lock().contents.written(head, places, self.tail_budget);
        let oldest = oldest.unwrap_or(self.open.segment.number);
        while let Some(purged) = self.sealed.pop_front_if(|sealed| sealed.segment.number < oldest) {
            self.log_bytes.decrement(purged.used as f64);
            self.spares.retire(purged.segment);
        }
        self.waiting.drain(..).for_each(|done| done.io_completed(Ok(())));
        for buffer in [&mut self.encoded.bytes, &mut self.sectors] {
            buffer.clear();
            buffer.shrink_to(BUFFER_KEPT);
        }
        Ok(NextStep::Again)
    }

    /// Syncs the batch of this length that was just written, and moves past it.
    fn make_durable(&mut self, length: usize) -> Result<(), StorageError> {
        self.sync()?;
        let length = framed_length(length);
        self.open.used += length;
        self.queue.appended_bytes.fetch_add(length, Relaxed);
        self.written_bytes.increment(length);
        self.log_bytes.increment(length as f64);
        Ok(())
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

/// One step writes a batch, and the next syncs it. It ends when the log fails, or is closed with nothing waiting.
impl Chore for Writer {
    fn step(&mut self, waker: &Waker) -> NextStep {
        let stepped = match std::mem::replace(&mut self.phase, Phase::Idle) {
            Phase::Idle => self.take(waker),
            Phase::Encoded(head) => self.write_when_there_is_room(head),
            Phase::Written(head) => self.commit(&head),
        };
        stepped.unwrap_or_else(|error| {
            self.queue.fail(&error);
            self.waiting.drain(..).for_each(|done| done.io_completed(Err(copy_of(&error))));
            NextStep::Done
        })
    }
}

fn write(open: &Scanned, batch: &mut Encoded, sectors: &mut Vec<u8>) -> Result<(), StorageError> {
    batch.address_to(&open.segment);
    open.segment.frame(open.used, &batch.bytes, sectors);
    open.segment.file.write(sectors, open.used)
}
