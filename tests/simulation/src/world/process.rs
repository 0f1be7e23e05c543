//! A process is a tokio runtime of its own, whose clock moves only when it is told to.
//!
//! So it can be killed with all its tasks, be left standing, or see time pass at its own rate.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::runtime::{Builder, RngSeed, Runtime};
use tokio::sync::Notify;

use super::{Machine, here, now, on};

/// Two clocks then differ by up to 8%, and latchd allows for 10%.
const MOST_DRIFT: f64 = 0.04;
const MOST_POLLS_AT_ONE_MOMENT: u32 = 1_000_000;

thread_local! {
    static RATES: RefCell<BTreeMap<Machine, f64>> = RefCell::default();
}

/// The running machine's own idea of the time since the start. It runs on through a suspend.
pub fn local_clock() -> Duration {
    let rate = || super::one_of(&[1.0 - MOST_DRIFT, 1.0, 1.0 + MOST_DRIFT]);
    now().mul_f64(RATES.with_borrow_mut(|rates| *rates.entry(here()).or_insert_with(rate)))
}

pub struct Process {
    machine: Machine,
    runtime: Runtime,
    idle: Arc<Notify>,
    polls: Arc<AtomicU32>,
    /// The local clock when its timers last moved.
    clock: Duration,
    pub frozen_until: Duration,
    /// Its timers do not count the time until it next runs, as after a suspend.
    pub timers_stopped: bool,
}

impl Process {
    pub fn new(machine: Machine) -> Self {
        let (idle, polls) = (Arc::new(Notify::new()), Arc::new(AtomicU32::new(0)));
        let (parking, polled) = (idle.clone(), polls.clone());
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .rng_seed(RngSeed::from_bytes(&rand::random::<[u8; 8]>()))
            .on_thread_park(move || parking.notify_waiters())
            .on_before_task_poll(move |_| {
                assert!(polled.fetch_add(1, Relaxed) < MOST_POLLS_AT_ONE_MOMENT, "a task spins");
            })
            .build()
            .expect("a runtime without I/O needs nothing of the system");
        let clock = on(machine, local_clock);
        Self { machine, runtime, idle, polls, clock, frozen_until: Duration::ZERO, timers_stopped: false }
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    /// Brings its timers up to date, and runs its tasks until all of them wait.
    pub fn run(&mut self) {
        on(self.machine, || {
            let before = std::mem::replace(&mut self.clock, local_clock());
            let passed =
                if std::mem::take(&mut self.timers_stopped) { Duration::ZERO } else { self.clock - before };
            self.polls.store(0, Relaxed);
            self.runtime.block_on(async {
                tokio::time::advance(passed).await;
                self.idle.notified().await;
            });
        });
    }
}
