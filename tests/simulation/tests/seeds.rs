use std::collections::BTreeSet;

use latchd_simulation::run;

#[test]
fn a_batch_of_seeds_meets_every_fault_and_violates_nothing() {
    let mut reached = BTreeSet::new();
    for seed in 0..100 {
        let run = run(seed);
        assert_eq!(run.violation, None, "seed {seed}");
        reached.extend(run.tally.into_keys());
    }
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
