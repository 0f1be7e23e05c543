//! Runs a command so that it and all its descendants die before a hold can pass on.
//!
//! `latchd` cannot promise that by itself, since it may be killed or frozen. So it starts a copy of
//! itself, the supervisor, as the command's parent, and keeps telling it until when the hold is
//! valid. The supervisor kills everything when that time passes, or when the socket closes. Each of
//! the two is a subreaper, so that no descendant escapes by losing its parent. If both are killed, the
//! kernel kills the command, and the sentinel its descendants.

mod delivery;
mod handle;
mod launcher;
mod process;
mod protocol;
mod sentinel;
mod tag;

pub use self::handle::Supervisor;
pub use self::launcher::Launch;
pub use self::process::Supervise;
pub use self::protocol::{Daemons, LAUNCH, Report, SUBCOMMAND};
