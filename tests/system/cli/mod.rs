//! The command line.

mod bench;
mod checks;
mod export;
mod holds;
mod readme;
mod recipes;
mod reloads;
mod shell;
mod signals;
mod template;
mod tree;
