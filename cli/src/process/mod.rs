//! Signals, threads, and the commands that run under a hold.

mod descendants;
pub mod holding;
pub mod present;
pub mod signals;
pub mod supervisor;
pub mod threads;
