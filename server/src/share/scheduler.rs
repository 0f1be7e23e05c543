//! Decides whose task runs next when clients want more time than the threads have.
//!
//! tokio runs tasks in the order in which they woke, so a request would wait for a turn of each busy connection, at
//! each of its steps. Here the clients' tasks run freely for a round. Those that come later wait in a `RunQueue`, by how
//! long their last turn took. Between rounds run the apply loop, the timers and the sockets.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use latchd_replica::ClientId;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::demand::{Demand, EVENT_TURN_COST, FIRST_TURN_COST, SHORT_TURN, Score, YIELD};
use super::run_queue::RunQueue;

/// For each thread.
const ROUND: Duration = Duration::from_millis(4);
const TURNS_PER_ROUND: usize = 64;
/// With so many tasks waiting, turns are cut shorter. For fewer, that would cost more time than it saves them.
const CROWD: usize = 16;

/// A round lasts until each of its turns has been dropped.
type Turn = mpsc::Sender<()>;

#[derive(Default)]
struct Waiting {
    tasks: RunQueue<oneshot::Sender<Turn>>,
    has_dispatcher: bool,
}

/// What the tasks of one client have in common.
pub(super) struct Client {
    pub id: ClientId,
    score: Score,
}

impl Client {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { id: ClientId::fresh(), score: Score::default() })
    }
}

/// What a task does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Requests,
    Events,
}

pub(super) struct Scheduler {
    threads: usize,
    /// In this round, in nanoseconds.
    spent: AtomicU64,
    /// How many tasks wait for their turn.
    queued: AtomicUsize,
    waiting: Mutex<Waiting>,
}

impl Scheduler {
    pub fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self {
            threads,
            spent: AtomicU64::new(0),
            queued: AtomicUsize::new(0),
            waiting: Mutex::default(),
        })
    }

    fn is_contended(&self) -> bool {
        self.queued.load(Relaxed) > 0
    }

    pub fn is_crowded(&self) -> bool {
        self.queued.load(Relaxed) > CROWD
    }

    pub fn run<F: Future>(
        self: &Arc<Self>,
        client: Arc<Client>,
        purpose: Purpose,
        work: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        let mut task =
            Task { scheduler: self.clone(), client, purpose, cost: FIRST_TURN_COST, next_turn: None };
        // Boxed, or the future would have room for it twice.
        let mut work = Box::pin(work);
        poll_fn(move |context| task.poll(work.as_mut(), context))
    }

    /// Waits until most heavy tasks that wait have had a turn.
    pub async fn let_others_run(self: &Arc<Self>) {
        if self.is_crowded() {
            let cost = self.waiting.lock().tasks.usual_cost;
            drop(self.enqueue(ClientId::fresh(), Demand::Heavy, cost).await);
        }
    }

    fn is_round_over(&self) -> bool {
        Duration::from_nanos(self.spent.load(Relaxed)) >= ROUND * self.threads as u32
    }

    fn enqueue(
        self: &Arc<Self>,
        client: ClientId,
        demand: Demand,
        cost: Duration,
    ) -> oneshot::Receiver<Turn> {
        let (grant, turn) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        waiting.tasks.push(client, demand, cost, grant);
        self.queued.fetch_add(1, Relaxed);
        if !std::mem::replace(&mut waiting.has_dispatcher, true) {
            tokio::spawn(self.clone().dispatch());
        }
        turn
    }

    async fn dispatch(self: Arc<Self>) {
        loop {
            tokio::task::yield_now().await;
            let (turn, mut round) = mpsc::channel(1);
            let grants = {
                let mut waiting = self.waiting.lock();
                let grants = waiting.tasks.next_round(TURNS_PER_ROUND * self.threads);
                self.spent.store(0, Relaxed);
                self.queued.fetch_sub(grants.len(), Relaxed);
                waiting.has_dispatcher = !grants.is_empty();
                grants
            };
            if grants.is_empty() {
                return;
            }
            grants.into_iter().for_each(|grant| drop(grant.send(turn.clone())));
            drop(turn);
            round.recv().await;
        }
    }
}

struct Task {
    scheduler: Arc<Scheduler>,
    client: Arc<Client>,
    purpose: Purpose,
    /// What its next turn counts.
    cost: Duration,
    next_turn: Option<oneshot::Receiver<Turn>>,
}

impl Task {
    fn poll<F: Future>(&mut self, work: Pin<&mut F>, context: &mut Context<'_>) -> Poll<F::Output> {
        loop {
            let turn = match &mut self.next_turn {
                Some(next) => ready!(pin!(tokio::task::coop::unconstrained(next)).poll(context)).ok(),
                None => None,
            };
            self.next_turn = None;
            if self.purpose == Purpose::Events {
                self.client.score.note_events();
                self.cost = self.cost.max(EVENT_TURN_COST);
            }
            let is_contended = self.scheduler.is_contended();
            if !self.scheduler.is_round_over() && (turn.is_some() || !is_contended) {
                return self.take_turn(is_contended, || work.poll(context));
            }
            // One whose round ended before it ran has paid already.
            let cost = if turn.is_some() { Duration::ZERO } else { self.cost };
            self.next_turn = Some(self.scheduler.enqueue(self.client.id, self.client.score.demand(), cost));
        }
    }

    /// A task must not pay for time in which the kernel ran another thread. That takes a slower clock.
    fn take_turn<T>(&mut self, is_contended: bool, work: impl FnOnce() -> T) -> T {
        let processor_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let began = Instant::now();
        let used_before = is_contended.then(processor_time);
        YIELD.set(None);
        let result = work();
        let took = began.elapsed();
        self.scheduler.spent.fetch_add(took.as_nanos() as u64, Relaxed);
        let used = match used_before {
            Some(before) if took > SHORT_TURN => processor_time().saturating_sub(before),
            _ => took.min(SHORT_TURN),
        };
        // No turn is free.
        self.cost = self.client.score.note_turn(used, YIELD.get()).max(Duration::from_nanos(1));
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::share::demand::LONG_TURN;

    fn use_processor(time: Duration) {
        let until = clock_gettime(ClockId::ThreadCPUTime) + time.try_into().unwrap();
        while clock_gettime(ClockId::ThreadCPUTime) < until {}
    }

    #[tokio::test]
    async fn a_task_with_short_turns_waits_for_few_of_many_long_ones() {
        const BUSY: usize = 500;
        let scheduler = Scheduler::new(1);
        let turns = Arc::new(AtomicUsize::new(0));
        for _ in 0..BUSY {
            let turns = turns.clone();
            tokio::spawn(scheduler.run(Client::new(), Purpose::Requests, async move {
                loop {
                    use_processor(LONG_TURN);
                    turns.fetch_add(1, Relaxed);
                    tokio::task::yield_now().await;
                }
            }));
        }
        while turns.load(Relaxed) < 2 * BUSY {
            tokio::task::yield_now().await;
        }
        let before = turns.load(Relaxed);
        let steps = async {
            for _ in 0..5 {
                tokio::task::yield_now().await;
            }
        };
        tokio::spawn(scheduler.run(Client::new(), Purpose::Requests, steps)).await.unwrap();
        // In the order of waking, each step would wait for all of them.
        assert!(turns.load(Relaxed) - before < 2 * BUSY);
    }
}
