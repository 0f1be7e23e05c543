//! latchd's own members and clients in one thread, on a simulated clock, network and disk.
//!
//! All that happens follows from a seed. Nothing here may read the real time or start a thread.

#[allow(dead_code, reason = "the storage tests use more of it")]
#[path = "../../../replica/src/storage/tests/simulated.rs"]
mod disk;
mod faults;
mod history;
mod host;
mod json;
mod member;
mod pipeline;
mod scenario;
mod simulation;
mod typed;
mod workloads;
mod world;
mod zookeeper;

use std::collections::BTreeMap;
use std::sync::Once;
use std::time::Duration;
use std::{fmt, panic, thread};

use latchd_replica::storage;
use tracing_subscriber::fmt::format::Writer;

const THREAD: &str = "seed";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub check: &'static str,
    pub at: Duration,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\" fails at {:.3?}: {}", self.check, self.at, self.detail)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    pub violation: Option<Violation>,
    /// A hash of every turn that a process had and every byte that was sent, each with its time.
    pub trace: u64,
    /// How often each fault was put in and each check was made.
    pub tally: BTreeMap<&'static str, u64>,
    pub simulated: Duration,
}

/// Plays one seed, on a new thread, since libraries keep their random state by thread.
pub fn run(seed: u64) -> Run {
    static HOOK: Once = Once::new();
    HOOK.call_once(count_panics_as_violations);
    let playing = thread::Builder::new().name(THREAD.into()).spawn(move || {
        entropy::seed_this_thread(seed);
        let _ = panic::catch_unwind(scenario::play);
        Run {
            violation: world::violation(),
            trace: world::trace_hash(),
            tally: world::take_tally(),
            simulated: world::now(),
        }
    });
    playing.expect("a thread can be started").join().expect("panics are caught")
}

/// tokio would keep a task's panic to itself.
fn count_panics_as_violations() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if thread::current().name() == Some(THREAD) {
            world::violate("no panic", panic.to_string());
        }
        print(panic);
    }));
}

/// Prints the faults and what members and clients log, each line with its time and machine.
pub fn print_logs(level: tracing::Level) {
    let stamp: fn(&mut Writer<'_>) -> fmt::Result =
        |line| write!(line, "{:9.4} m{:<2}", world::now().as_secs_f64(), world::here());
    tracing_subscriber::fmt().with_max_level(level).with_timer(stamp).init();
}
