//! The command line.

mod bench;
mod export;
mod holds;
mod readme;
mod recipes;
mod shell;
mod signals;
mod tree;
