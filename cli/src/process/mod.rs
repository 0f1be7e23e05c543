//! Signals, threads, and the commands that run under a hold or reload a file.

mod descendants;
pub mod holding;
pub mod present;
pub mod reload;
pub mod signals;
pub mod supervisor;
pub mod threads;
