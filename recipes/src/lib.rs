//! Recipes: ordinary znodes, plus pure functions that plan a transaction and judge its result.
//!
//! This crate never waits, reads a clock or draws a random number, and it changes nothing itself.
//! Plans do not depend on the state, so contention never makes one stale: whatever does is a step,
//! settled when it is applied.

pub mod balancer;
pub mod config;
pub mod latch;
pub mod line;
pub mod lock;
pub mod registry;

use latchd_core::{Path, Step};

/// The steps of one transaction.
pub type Plan = smallvec::SmallVec<[Step; 1]>;

/// Where a claim stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Granted,
    /// Look again when this node changes.
    WaitFor(Path),
}

fn constant(path: &'static str) -> Path {
    Path::parse(path).expect("the path is a valid constant")
}
