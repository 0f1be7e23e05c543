//! This member's commands, from when they are submitted until they are applied.
//!
//! They are gathered into numbered batches, which are kept until they are applied here. So they can be
//! sent again to the next leader, and callers ride out an election without noticing.
//!
//! All members apply every command, one at a time. So each has only so much work under way, and further commands
//! wait here, where a client with little to write passes those with much.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use latchd_core::Outcome;
use metrics::Histogram;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::machine::Logged;
use super::view::StateView;
use super::window::{Costs, WINDOW, Window};
use crate::config::MemberId;
use crate::fair_queue::{ClientId, FairQueue};
use crate::raft_types::Origin;

const BATCH_BYTES: usize = 512 << 10;
/// While this many batches are on their way, the next one grows. No timer is involved.
const BATCHES_IN_FLIGHT: usize = 4;
/// So many bytes cost as much to log as a change to one node costs to apply.
const BYTES_PER_COST: usize = 512;
/// However much waits, a client with nothing waiting may add a command that costs no more.
const LEAST_SHARE: usize = 16;
/// About what a waiting command takes beside its bytes, or adds to the tree for each unit of its cost.
const OVERHEAD_BYTES: usize = 256;

pub(crate) type OnOutcome = Box<dyn FnOnce(&StateView<'_>, Outcome) + Send>;
pub(crate) type OnRead = Box<dyn FnOnce(&StateView<'_>) + Send>;

/// A batch has one callback for each command, each followed by any number of reads.
pub(crate) enum Callback {
    Outcome(OnOutcome),
    Ignore,
    Read(OnRead),
}

/// What it costs to apply a command.
#[derive(Clone, Copy)]
pub(crate) enum Cost {
    Fixed(usize),
    /// In the state as it is now. It may also have to undo what the client's waiting commands will add.
    AtPresent(usize),
}

struct Sealed {
    number: u64,
    commands: Bytes,
    callbacks: Vec<Callback>,
    cost: Costs,
    since: Instant,
}

/// A command that is outside the window, or a read behind one.
struct Waiting {
    client: ClientId,
    command: Vec<u8>,
    cost: usize,
    callback: Callback,
}

impl Waiting {
    fn bytes(&self) -> usize {
        self.command.len() + OVERHEAD_BYTES * self.cost.min(self.command.len())
    }
}

#[derive(Default)]
struct Queue {
    /// 0 while the member has no link.
    generation: u64,
    abandoned: CancellationToken,
    waiting: FairQueue<Waiting>,
    waiting_bytes: usize,
    /// What each client's waiting commands cost, less what later ones have been charged for undoing them.
    undoable: HashMap<ClientId, usize>,
    /// The batch that is being gathered.
    commands: Vec<u8>,
    callbacks: Vec<Callback>,
    cost: Costs,
    sealed: VecDeque<Sealed>,
    /// It has that batch and the sealed ones.
    window: Window,
    last_number: u64,
}

impl Queue {
    /// For the command whose bytes have just been added.
    fn gathered(&mut self, cost: usize, callback: Callback) {
        self.cost.add(cost);
        self.window.enter(cost);
        self.callbacks.push(callback);
        if self.commands.len() >= BATCH_BYTES || self.window.is_whole_batch(self.cost) {
            self.seal();
        }
    }

    fn seal(&mut self) {
        self.last_number += 1;
        self.sealed.push_back(Sealed {
            number: self.last_number,
            commands: std::mem::take(&mut self.commands).into(),
            callbacks: std::mem::take(&mut self.callbacks),
            cost: std::mem::take(&mut self.cost),
            since: Instant::now(),
        });
    }

    /// `None` if no command is under way.
    fn last_callbacks(&mut self) -> Option<&mut Vec<Callback>> {
        if self.commands.is_empty() {
            Some(&mut self.sealed.back_mut()?.callbacks)
        } else {
            Some(&mut self.callbacks)
        }
    }

    fn fill_window(&mut self) {
        loop {
            // A read leaves with the commands before it, so it always has a batch to follow.
            let may_leave = |next: &Waiting| next.command.is_empty() || self.window.has_room_for(next.cost);
            let Some(next) = self.waiting.pop_if(may_leave) else { return };
            self.waiting_bytes -= next.bytes();
            if self.waiting.items_of(next.client) == 0 {
                self.undoable.remove(&next.client);
            }
            if next.command.is_empty() {
                self.last_callbacks().expect("a command has just left").push(next.callback);
            } else {
                self.commands.extend_from_slice(&next.command);
                self.gathered(next.cost, next.callback);
            }
        }
    }
}

pub(crate) struct Proposals {
    member: MemberId,
    queue: Mutex<Queue>,
    /// A copy of the queue's, so that most writes lock that only once.
    waiting_bytes: AtomicUsize,
    limit: usize,
    /// There may be something new to send. The first is for the serving threads, and the second for consensus.
    pub gathered: Notify,
    pub wake: Notify,
    commit_seconds: Histogram,
}

impl Proposals {
    /// `limit` is for the bytes that wait.
    pub fn new(member: MemberId, limit: usize) -> Self {
        let commit_seconds = metrics::histogram!("latchd_raft_commit_duration_seconds");
        let waiting_bytes = AtomicUsize::new(0);
        Self {
            member,
            queue: Mutex::default(),
            waiting_bytes,
            limit,
            gathered: Notify::new(),
            wake: Notify::new(),
            commit_seconds,
        }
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
        self.waiting_bytes.store(0, Ordering::Relaxed);
        stale.abandoned.cancel();
        token
    }

    pub fn push(&self, generation: u64, client: ClientId, command: &Logged, cost: Cost, callback: Callback) {
        let mut guard = self.queue.lock();
        let queue = &mut *guard;
        if queue.generation != generation {
            return;
        }
        let (start, last_number) = (queue.commands.len(), queue.last_number);
        command.encode_into(&mut queue.commands);
        let (Cost::Fixed(own) | Cost::AtPresent(own)) = cost;
        let undone = match cost {
            Cost::Fixed(_) => 0,
            Cost::AtPresent(_) => queue.undoable.remove(&client).unwrap_or(0),
        };
        let cost = (own + undone + (queue.commands.len() - start) / BYTES_PER_COST).clamp(1, WINDOW);
        if queue.waiting.is_empty() && queue.window.has_room_for(cost) {
            queue.gathered(cost, callback);
        } else {
            let waiting =
                Waiting { client, command: queue.commands.drain(start..).collect(), cost, callback };
            *queue.undoable.entry(client).or_default() += own;
            queue.waiting_bytes += waiting.bytes();
            queue.waiting.push(client, cost, waiting);
            queue.fill_window();
            self.waiting_bytes.store(queue.waiting_bytes, Ordering::Relaxed);
        }
        let has_news = (start == 0 && !queue.commands.is_empty()) || queue.last_number > last_number;
        drop(guard);
        if has_news {
            self.gathered.notify_one();
        }
    }

    /// Puts a read behind the client's last command, or hands it back if none is under way.
    pub fn push_read(&self, generation: u64, client: ClientId, read: OnRead) -> Option<OnRead> {
        let queue = &mut *self.queue.lock();
        if queue.generation != generation {
            return None;
        }
        if queue.waiting.items_of(client) > 0 {
            queue.waiting.push(
                client,
                0,
                Waiting { client, command: Vec::new(), cost: 0, callback: Callback::Read(read) },
            );
            return None;
        }
        let Some(callbacks) = queue.last_callbacks() else { return Some(read) };
        callbacks.push(Callback::Read(read));
        None
    }

    /// Whether so much waits that this client should send no more until its own commands are done.
    pub fn is_congested_for(&self, client: ClientId) -> bool {
        self.waiting_bytes.load(Ordering::Relaxed) > self.limit / 2
            && self.queue.lock().waiting.items_of(client) > 0
    }

    /// Whether too much waits, and this client would have more than its share of it.
    pub fn is_full_for(&self, client: ClientId, bytes: impl FnOnce() -> usize) -> bool {
        let waiting = self.waiting_bytes.load(Ordering::Relaxed);
        if waiting <= self.limit {
            return false;
        }
        let cost = bytes() / BYTES_PER_COST;
        let queue = self.queue.lock();
        let share = if waiting > 2 * self.limit {
            0
        } else {
            self.limit / BYTES_PER_COST / queue.waiting.clients().max(1)
        };
        queue.waiting.cost_of(client) + cost > share.max(LEAST_SHARE)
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
        let batch = queue.sealed.get(index)?;
        Some((
            Origin { member: self.member, generation: queue.generation, number: batch.number },
            batch.commands.clone(),
        ))
    }

    /// Takes the callbacks of a batch that begins to be applied.
    pub fn callbacks_of(&self, origin: Origin) -> Vec<Callback> {
        let mut queue = self.queue.lock();
        if queue.generation != 0 && origin.generation > queue.generation {
            // A late batch from before a restart, when the clock was ahead. It outranks ours for good.
            drop(queue);
            self.abandon();
            return Vec::new();
        }
        let ours = origin.generation == queue.generation;
        let batch = queue.sealed.front_mut().filter(|batch| ours && batch.number == origin.number);
        batch.map(|batch| std::mem::take(&mut batch.callbacks)).unwrap_or_default()
    }

    /// Comes at the end of that batch, and gives the reads that were put behind it meanwhile.
    pub fn applied(&self, origin: Origin, took: Duration) -> Vec<Callback> {
        let mut queue = self.queue.lock();
        let ours = origin.generation == queue.generation;
        let Some(batch) = queue.sealed.pop_front_if(|batch| ours && batch.number == origin.number) else {
            return Vec::new();
        };
        queue.window.leave(batch.cost, took);
        let last_number = queue.last_number;
        queue.fill_window();
        self.waiting_bytes.store(queue.waiting_bytes, Ordering::Relaxed);
        if !queue.commands.is_empty() || queue.last_number > last_number {
            self.gathered.notify_one();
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
        let queue = self.queue.lock();
        queue.waiting_bytes + queue.sealed.iter().map(|batch| batch.commands.len()).sum::<usize>()
    }
}
