//! The state machine: the commands of the log, and how each is applied.
//!
//! It hands each recipe's steps to that recipe's module. `apply.rs` is where a command comes in.

mod apply;
mod backup;
mod command;
mod condition;
mod cost;
mod execute;
mod import;
mod reaping;
mod release;
mod requests;
mod state_machine;
mod step;
mod upgrade;
mod waits;

pub use self::command::{Command, WaitChange, Write};
pub use self::condition::Condition;
pub use self::import::{Import, Imported};
pub(crate) use self::state_machine::Staged;
pub use self::state_machine::State;
pub use self::step::{Step, TransactionSize};

#[cfg(test)]
mod tests;
