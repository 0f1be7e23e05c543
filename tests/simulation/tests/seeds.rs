use std::collections::BTreeSet;
use std::{iter, thread};

use latchd_simulation::run;
use parking_lot::Mutex;

#[test]
fn a_batch_of_seeds_meets_every_fault_and_violates_nothing() {
    let seeds = Mutex::new(0..100);
    let reached = Mutex::new(BTreeSet::new());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                for seed in iter::from_fn(|| seeds.lock().next()) {
                    let run = run(seed);
                    assert_eq!(run.violation, None, "seed {seed}");
                    reached.lock().extend(run.tally.into_keys());
                }
            });
        }
    });
    let reached = reached.into_inner();
    let count = |kind| reached.iter().filter(|what| what.starts_with(kind)).count();
    assert!(count("fault") >= 21 && count("check") >= 20, "{reached:#?}");
}

#[test]
fn a_seed_replays_exactly() {
    let mut traces = BTreeSet::new();
    for seed in 0..8 {
        let first = run(seed);
        assert_eq!(run(seed), first, "seed {seed}");
        assert!(traces.insert(first.trace));
    }
}
