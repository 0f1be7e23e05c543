//! The wait loop's decisions, for every recipe and every protocol.
//!
//! A [`Waiter`] serves one call, from the moment that its request is applied until its hold is gone. It is a pure
//! state machine: a driver gives it each [`Input`] with the state, and carries out the [`Action`]s that come back.

mod action;
mod attempt;
mod machine;

pub use self::action::{Action, Actions, Cleanup, Driver, Input};
pub use self::attempt::{first_command, hold_of};
pub use self::machine::{Request, Waiter};
