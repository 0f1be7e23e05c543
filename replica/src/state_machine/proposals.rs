//! This member's commands, from when they are submitted until they are applied.
//!
//! They are gathered into numbered batches, which are kept until they are applied here. So they can be
//! sent again to the next leader, and callers ride out an election without noticing.

use std::collections::VecDeque;

use bytes::Bytes;
use latchd_core::Outcome;
use metrics::Histogram;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::machine::Logged;
use super::view::StateView;
use crate::config::MemberId;
use crate::raft_types::Origin;

const BATCH_BYTES: usize = 512 << 10;
/// While this many batches are on their way, the next one grows. No timer is involved.
const BATCHES_IN_FLIGHT: usize = 4;
/// Batches that cannot grow are sent until this many are on their way.
const FULL_BATCHES_IN_FLIGHT: usize = 32;

pub(crate) type OnOutcome = Box<dyn FnOnce(&StateView<'_>, Outcome) + Send>;
pub(crate) type OnRead = Box<dyn FnOnce(&StateView<'_>) + Send>;

/// A batch has one callback for each command, each followed by any number of reads.
pub(crate) enum Callback {
    Outcome(OnOutcome),
    Ignore,
    Read(OnRead),
}

struct Sealed {
    number: u64,
    commands: Bytes,
    callbacks: Vec<Callback>,
    since: Instant,
}

#[derive(Default)]
struct Queue {
    /// 0 while the member has no link.
    generation: u64,
    abandoned: CancellationToken,
    commands: Vec<u8>,
    callbacks: Vec<Callback>,
    sealed: VecDeque<Sealed>,
    sealed_bytes: usize,
    last_number: u64,
}

impl Queue {
    fn seal(&mut self) {
        self.last_number += 1;
        self.sealed_bytes += self.commands.len();
        let commands = std::mem::take(&mut self.commands).into();
        let callbacks = std::mem::take(&mut self.callbacks);
        self.sealed.push_back(Sealed {
            number: self.last_number,
            commands,
            callbacks,
            since: Instant::now(),
        });
    }
}

pub(crate) struct Proposals {
    member: MemberId,
    queue: Mutex<Queue>,
    /// There may be something new to send.
    pub wake: Notify,
    commit_seconds: Histogram,
}

impl Proposals {
    pub fn new(member: MemberId) -> Self {
        let commit_seconds = metrics::histogram!("latchd_raft_commit_duration_seconds");
        Self { member, queue: Mutex::default(), wake: Notify::new(), commit_seconds }
    }

    /// Starts a generation, and gives the token that its end cancels.
    pub fn begin(&self, generation: u64) -> CancellationToken {
        self.replace(Queue { generation, ..Queue::default() })
    }

    /// Gives up on all that is under way. Its callbacks are dropped.
    pub fn abandon(&self) {
        self.replace(Queue::default());
    }

    fn replace(&self, fresh: Queue) -> CancellationToken {
        let token = fresh.abandoned.clone();
        let stale = std::mem::replace(&mut *self.queue.lock(), fresh);
        stale.abandoned.cancel();
        token
    }

    /// A batch is applied without a break, so a command that may be long ends it.
    pub fn push(&self, generation: u64, command: &Logged, may_be_long: bool, callback: Callback) {
        let mut queue = self.queue.lock();
        if queue.generation != generation {
            return;
        }
        let first = queue.commands.is_empty();
        command.encode_into(&mut queue.commands);
        queue.callbacks.push(callback);
        let full = may_be_long || queue.commands.len() >= BATCH_BYTES;
        if full {
            queue.seal();
        }
        drop(queue);
        if first || full {
            self.wake.notify_one();
        }
    }

    /// Puts a read behind the last command, or hands it back if none is under way.
    pub fn push_read(&self, generation: u64, read: OnRead) -> Option<OnRead> {
        let queue = &mut *self.queue.lock();
        let callbacks = match queue.sealed.back_mut() {
            _ if queue.generation != generation => return None,
            _ if !queue.commands.is_empty() => &mut queue.callbacks,
            Some(last) => &mut last.callbacks,
            None => return Some(read),
        };
        callbacks.push(Callback::Read(read));
        None
    }

    /// The batch to send after `sent`, if there is one yet.
    pub fn next_after(&self, sent: Option<Origin>) -> Option<(Origin, Bytes)> {
        let mut queue = self.queue.lock();
        let sent = sent.filter(|sent| sent.generation == queue.generation).map_or(0, |sent| sent.number);
        let applied = queue.last_number - queue.sealed.len() as u64;
        let index = sent.saturating_sub(applied) as usize;
        if index == queue.sealed.len() && index < BATCHES_IN_FLIGHT && !queue.commands.is_empty() {
            queue.seal();
        }
        let batch = queue.sealed.get(index).filter(|_| index < FULL_BATCHES_IN_FLIGHT)?;
        Some((
            Origin { member: self.member, generation: queue.generation, number: batch.number },
            batch.commands.clone(),
        ))
    }

    /// Takes the callbacks of a batch that is being applied.
    pub fn applied(&self, origin: Origin) -> Vec<Callback> {
        let mut queue = self.queue.lock();
        if queue.generation != 0 && origin.generation > queue.generation {
            // A late batch from before a restart, when the clock was ahead. It outranks ours for good.
            drop(queue);
            self.abandon();
            return Vec::new();
        }
        let ours = origin.generation == queue.generation;
        let Some(batch) = queue.sealed.pop_front_if(|batch| ours && batch.number == origin.number) else {
            return Vec::new();
        };
        queue.sealed_bytes -= batch.commands.len();
        if !queue.commands.is_empty() || queue.sealed.len() >= FULL_BATCHES_IN_FLIGHT {
            self.wake.notify_one();
        }
        drop(queue);
        self.commit_seconds.record(batch.since.elapsed());
        batch.callbacks
    }

    /// When the oldest batch that is still under way was sealed.
    pub fn oldest(&self) -> Option<Instant> {
        self.queue.lock().sealed.front().map(|batch| batch.since)
    }

    pub fn bytes(&self) -> usize {
        self.queue.lock().sealed_bytes
    }
}
