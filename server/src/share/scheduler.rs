//! Decides whose task runs next when clients want more time than the threads have.
//!
//! tokio runs tasks in the order in which they woke, so a request would wait for a turn of each busy connection, at
//! each of its steps. Here the clients' tasks run freely for a round. Those that come later wait in a fair queue, by how
//! long their last turn took. Between rounds run the apply loop, the timers and the sockets.

use std::cell::Cell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use latchd_replica::{ClientId, FairQueue};
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

/// For each thread.
const ROUND: Duration = Duration::from_millis(4);
const TURNS_PER_ROUND: usize = 64;
/// A task that ended its turn sooner than this, and by itself, asks little.
const SHORT_TURN: Duration = Duration::from_micros(250);
/// Such a turn counts this many times less than it took, which puts it ahead of nearly all that are busy.
const SHORT_TURN_DISCOUNT: u32 = 8;
/// More than most short turns count, so that what has begun is finished first.
const FIRST_TURN_COST: Duration = Duration::from_micros(12);
/// The least for a task that sends events. One write can wake thousands, and requests must not wait for them all.
pub(super) const EVENT_TURN_COST: Duration = Duration::from_micros(64);
/// How many tasks may pass the fair queue in every other round.
const NEWEST: usize = 16;
/// No turn counts more, so that one large request does not keep its connection waiting for seconds.
const LONG_TURN: Duration = Duration::from_millis(1);

thread_local! {
    /// Set if the task that is running has more to do, and only yields to others: the least that its next turn counts.
    static BUSY: Cell<Option<Duration>> = const { Cell::new(None) };
}

/// Comes before a task yields.
pub(super) fn note_busy() {
    BUSY.set(BUSY.get().or(Some(SHORT_TURN)));
}

/// Comes before a task yields, if its next turn will be long.
pub(super) fn note_long_turn() {
    BUSY.set(Some(LONG_TURN));
}

/// A round lasts until each of its turns has been dropped.
type Turn = mpsc::Sender<()>;

type Grant = oneshot::Sender<Turn>;

#[derive(Default)]
struct Waiting {
    tasks: FairQueue<Grant>,
    /// The last to come of those that ask little. A turn's cost is a guess, and when a crowd wakes together it is wrong
    /// for all of them alike. Whoever comes after that crowd need not wait for it.
    newest: VecDeque<(ClientId, Duration, Grant)>,
    is_round_of_newest: bool,
    /// A moving average.
    usual_cost: Duration,
    has_dispatcher: bool,
}

impl Waiting {
    fn push(&mut self, client: ClientId, cost: Duration, grant: Grant) {
        let mut queued = Some((client, cost, grant));
        if !cost.is_zero() {
            self.usual_cost = (self.usual_cost * 63 + cost) / 64;
            if cost <= SHORT_TURN / SHORT_TURN_DISCOUNT {
                self.newest.extend(queued.take());
                queued = (self.newest.len() > NEWEST).then(|| self.newest.pop_front()).flatten();
            }
        }
        if let Some((client, cost, grant)) = queued {
            self.tasks.push(client, cost.as_nanos() as usize, grant);
        }
    }

    fn next_round(&mut self, turns: usize) -> Vec<Grant> {
        self.is_round_of_newest = !self.is_round_of_newest || self.tasks.is_empty();
        let newest = self.newest.drain(..if self.is_round_of_newest { self.newest.len() } else { 0 });
        newest.map(|(.., grant)| grant).chain(std::iter::from_fn(|| self.tasks.pop())).take(turns).collect()
    }

    fn is_empty(&self) -> bool {
        self.tasks.is_empty() && self.newest.is_empty()
    }
}

pub(super) struct Scheduler {
    threads: usize,
    /// In this round, in nanoseconds.
    spent: AtomicU64,
    is_contended: AtomicBool,
    waiting: Mutex<Waiting>,
}

impl Scheduler {
    pub fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self {
            threads,
            spent: AtomicU64::new(0),
            is_contended: AtomicBool::new(false),
            waiting: Mutex::default(),
        })
    }

    /// Whether some task waits for its turn.
    pub fn is_contended(&self) -> bool {
        self.is_contended.load(Relaxed)
    }

    pub fn run<F: Future>(
        self: &Arc<Self>,
        client: ClientId,
        least_cost: Duration,
        work: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        let cost = least_cost.max(FIRST_TURN_COST);
        let mut task =
            Task { scheduler: self.clone(), client, least_cost, cost, last_turn: LONG_TURN, next_turn: None };
        // Boxed, or the future would have room for it twice.
        let mut work = Box::pin(work);
        poll_fn(move |context| task.poll(work.as_mut(), context))
    }

    /// Waits until most tasks that wait have had a turn.
    pub async fn let_others_run(self: &Arc<Self>) {
        if self.is_contended() {
            let cost = self.waiting.lock().usual_cost;
            drop(self.enqueue(ClientId::fresh(), cost).await);
        }
    }

    fn is_round_over(&self) -> bool {
        Duration::from_nanos(self.spent.load(Relaxed)) >= ROUND * self.threads as u32
    }

    fn enqueue(self: &Arc<Self>, client: ClientId, cost: Duration) -> oneshot::Receiver<Turn> {
        let (grant, turn) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        waiting.push(client, cost, grant);
        self.is_contended.store(true, Relaxed);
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
                let grants = waiting.next_round(TURNS_PER_ROUND * self.threads);
                self.spent.store(0, Relaxed);
                self.is_contended.store(!waiting.is_empty(), Relaxed);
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
    client: ClientId,
    least_cost: Duration,
    /// What its next turn counts.
    cost: Duration,
    last_turn: Duration,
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
            let is_contended = self.scheduler.is_contended();
            if !self.scheduler.is_round_over() && (turn.is_some() || !is_contended) {
                return self.take_turn(is_contended, || work.poll(context));
            }
            // One whose round ended before it ran has paid already.
            let cost = if turn.is_some() { Duration::ZERO } else { self.cost };
            self.next_turn = Some(self.scheduler.enqueue(self.client, cost));
        }
    }

    /// A task must not pay for time in which the kernel ran another thread. That takes a slower clock.
    fn take_turn<T>(&mut self, is_contended: bool, work: impl FnOnce() -> T) -> T {
        let processor_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let began = Instant::now();
        let used_before = is_contended.then(processor_time);
        BUSY.set(None);
        let result = work();
        let took = began.elapsed();
        self.scheduler.spent.fetch_add(took.as_nanos() as u64, Relaxed);
        let used = match used_before {
            Some(before) if took > SHORT_TURN => processor_time().saturating_sub(before),
            _ => took.min(SHORT_TURN),
        };
        // One long turn may be the machine's doing.
        let expected = used.min(std::mem::replace(&mut self.last_turn, used));
        self.cost = match BUSY.get() {
            Some(least) => used.clamp(least, LONG_TURN),
            None if expected > SHORT_TURN => expected.min(LONG_TURN),
            None => (expected / SHORT_TURN_DISCOUNT).max(self.least_cost),
        };
        result
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    fn use_processor(time: Duration) {
        let until = clock_gettime(ClockId::ThreadCPUTime) + time.try_into().unwrap();
        while clock_gettime(ClockId::ThreadCPUTime) < until {}
    }

    #[tokio::test]
    async fn a_task_passes_a_crowd_whose_first_turns_are_long() {
        const CROWD: usize = 500;
        let scheduler = Scheduler::new(1);
        let done = Arc::new(AtomicUsize::new(0));
        for done in std::iter::repeat_n(done.clone(), CROWD) {
            tokio::spawn(scheduler.run(ClientId::fresh(), Duration::ZERO, async move {
                use_processor(LONG_TURN);
                done.fetch_add(1, Relaxed);
            }));
        }
        let seen = scheduler.run(ClientId::fresh(), Duration::ZERO, async move { done.load(Relaxed) });
        assert!(tokio::spawn(seen).await.unwrap() < CROWD / 2);
    }

    #[tokio::test]
    async fn a_task_with_short_turns_waits_for_few_of_many_long_ones() {
        const BUSY: usize = 500;
        let scheduler = Scheduler::new(1);
        let turns = Arc::new(AtomicUsize::new(0));
        for _ in 0..BUSY {
            let turns = turns.clone();
            tokio::spawn(scheduler.run(ClientId::fresh(), Duration::ZERO, async move {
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
        tokio::spawn(scheduler.run(ClientId::fresh(), Duration::ZERO, steps)).await.unwrap();
        // In the order of waking, each step would wait for all of them.
        assert!(turns.load(Relaxed) - before < 2 * BUSY);
    }
}
