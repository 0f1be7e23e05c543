//! What lies outside every process: true time, what is due to happen, the network and the verdict.
//!
//! A seed has a thread to itself, and its world belongs to that thread.

pub mod network;
pub mod process;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::time::Duration;

use tokio::sync::oneshot;

use crate::Violation;
use crate::simulation::Simulation;

/// Members are the machines below 10, under their own ids.
pub type Machine = u64;

pub enum Due {
    /// A process looks at its timers.
    Tick(Machine),
    Alarm(Machine, oneshot::Sender<()>),
    Arrival(network::PipeId),
    Action(Box<dyn FnOnce(&mut Simulation)>),
}

thread_local! {
    static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static HERE: Cell<Machine> = const { Cell::new(0) };
    static SCHEDULED: Cell<u64> = const { Cell::new(0) };
    static AGENDA: RefCell<BTreeMap<(Duration, u64), Due>> = RefCell::default();
    static TRACE: RefCell<DefaultHasher> = RefCell::default();
    static VIOLATION: RefCell<Option<Violation>> = const { RefCell::new(None) };
    static TALLY: RefCell<BTreeMap<&'static str, u64>> = RefCell::default();
}

/// True time, which no process can read.
pub fn now() -> Duration {
    NOW.get()
}

/// The machine whose code is running.
pub fn here() -> Machine {
    HERE.get()
}

pub fn on<T>(machine: Machine, work: impl FnOnce() -> T) -> T {
    let before = HERE.replace(machine);
    let result = work();
    HERE.set(before);
    result
}

pub fn schedule(at: Duration, due: Due) {
    let turn = SCHEDULED.replace(SCHEDULED.get() + 1);
    AGENDA.with_borrow_mut(|agenda| agenda.insert((at.max(now()), turn), due));
}

pub fn after(delay: Duration, action: impl FnOnce(&mut Simulation) + 'static) {
    schedule(now() + delay, Due::Action(Box::new(action)));
}

pub fn has_actions_due() -> bool {
    AGENDA.with_borrow(|agenda| agenda.values().any(|due| matches!(due, Due::Action(_))))
}

/// Moves time on to the next thing that is due, or to `end` if that comes first.
pub fn next_before(end: Duration) -> Option<Due> {
    let next = AGENDA.with_borrow_mut(|agenda| {
        agenda.first_entry().filter(|first| first.key().0 < end).map(|first| first.remove_entry())
    });
    NOW.set(next.as_ref().map_or(end, |((at, _), _)| *at));
    next.map(|(_, due)| due)
}

/// Sleeps in true time, and more exactly than a process's own timers.
pub async fn sleep(time: Duration) {
    let (ring, alarm) = oneshot::channel();
    schedule(now() + time, Due::Alarm(here(), ring));
    let _ = alarm.await;
}

/// A random time in this range of milliseconds.
pub fn millis(range: Range<u64>) -> Duration {
    Duration::from_micros(rand::random_range(range.start * 1000..range.end * 1000))
}

pub fn one_in(times: u32) -> bool {
    rand::random_ratio(1, times)
}

pub fn one_of<T: Clone>(choices: &[T]) -> T {
    choices[rand::random_range(0..choices.len())].clone()
}

/// Adds to the hash by which two runs are compared.
pub fn trace(what: impl Hash) {
    TRACE.with_borrow_mut(|trace| (now(), what).hash(trace));
}

pub fn trace_hash() -> u64 {
    TRACE.with_borrow(Hasher::finish)
}

/// Counts something that a batch of seeds should be seen to reach.
pub fn tally(what: &'static str) {
    TALLY.with_borrow_mut(|tally| *tally.entry(what).or_default() += 1);
}

pub fn take_tally() -> BTreeMap<&'static str, u64> {
    TALLY.take()
}

/// Only the first counts, and it ends the run.
pub fn violate(check: &'static str, detail: String) {
    VIOLATION.with_borrow_mut(|first| *first = first.take().or(Some(Violation { check, at: now(), detail })));
}

pub fn violation() -> Option<Violation> {
    VIOLATION.with_borrow(Clone::clone)
}

/// `check!(name, condition, "what is wrong if not")`.
macro_rules! check {
    ($name:expr, $holds:expr, $($detail:tt)+) => {{
        let holds: bool = $holds;
        $crate::world::tally(concat!("check ", $name));
        if !holds {
            $crate::world::violate($name, format!($($detail)+));
        }
    }};
}

pub(crate) use check;
