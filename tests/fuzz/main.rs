//! One binary for all parsers, so that it is linked once. `LATCHD_FUZZ` names the one to feed.

#![no_main]

#[allow(dead_code, reason = "the system tests use the rest")]
#[path = "../system/harness/files.rs"]
mod files;
mod targets;

use std::sync::LazyLock;
use std::{env, fs};

use targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("LATCHD_FUZZ").expect("LATCHD_FUZZ names no parser");
    TARGETS.iter().find(|target| target.name == name).expect("there is no such parser")
});

fn plant_seeds() {
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(format!("{}/corpus/{}/seed-{number}", env!("CARGO_MANIFEST_DIR"), TARGET.name), seed)
            .unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |input: &[u8]| {
    (TARGET.run)(input);
});
