//! One file for each recipe.

pub mod barrier;
pub mod check;
pub mod config;
pub mod counter;
pub mod group;
pub mod latch;
pub mod lock;
pub mod queue;
pub mod service;
