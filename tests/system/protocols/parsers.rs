//! The fuzzer's targets, on a fixed few thousand changes to their seeds.

#[path = "../../fuzz/targets.rs"]
mod targets;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use self::targets::TARGETS;
use crate::harness::files;

const CASES: usize = 300;

fn mutate(input: &mut Vec<u8>, random: &mut StdRng) {
    let at = random.random_range(0..=input.len());
    let end = input.len().min(at + random.random_range(0..5));
    let with = match random.random_range(0..5) {
        0 => return input.truncate(at),
        1 => Vec::new(),
        2 => input[at..end].repeat(2),
        3 => vec![*[0, 1, 0x7f, 0x80, 0xff].choose(random).unwrap(); end - at],
        _ => (at..end).map(|_| random.random()).collect(),
    };
    input.splice(at..end, with);
}

#[test]
fn no_parser_panics_and_each_takes_its_seeds_and_refuses_some_of_their_mutants() {
    let mut random = StdRng::seed_from_u64(1);
    for target in &TARGETS {
        let (seeds, mut refused) = ((target.seeds)(), 0);
        for (number, seed) in seeds.iter().enumerate() {
            assert!((target.run)(seed), "seed {number} of {}", target.name);
        }
        for _ in 0..CASES {
            let mut input = seeds.choose(&mut random).unwrap().clone();
            (0..random.random_range(1..4)).for_each(|_| mutate(&mut input, &mut random));
            refused += usize::from(!(target.run)(&input));
        }
        assert!(refused > 0, "{} refuses nothing", target.name);
    }
}
