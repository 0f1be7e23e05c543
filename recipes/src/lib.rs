//! Recipes: ordinary znodes, plus pure functions that plan a transaction and judge its result.
//!
//! This crate never waits, reads a clock or draws a random number, and it changes nothing itself.
//! A plan for a hold does not depend on the state, so contention never makes one stale: whatever does
//! is a step, settled when it is applied.

pub mod balancer;
pub mod barrier;
pub mod claim;
pub mod config;
pub mod counter;
pub mod double_barrier;
pub mod gray;
pub mod group;
pub mod import;
pub mod latch;
pub mod lock;
pub mod lock_admin;
pub mod multi_lock;
mod plan;
pub mod queue;
pub mod read_write;
mod recipe;
pub mod registry;
pub mod semaphore;
pub mod waiter;

pub use plan::Plan;
pub use recipe::{Recipe, Verdict, reused_id};
