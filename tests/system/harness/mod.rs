//! Servers, commands and faults for the tests. All of it stays on loopback or in namespaces of the
//! test's own, and ends when dropped.

mod cluster;
pub mod files;
pub mod history;
mod port;
mod process;
mod proxy;
mod sandbox;
mod usage;
mod wait;
pub mod wire;

use std::fmt::Debug;
use std::time::Duration;

use latchd_client::ErrorKind;

pub use self::cluster::{Cluster, Member};
pub use self::port::Port;
pub use self::process::{Finished, Process, latchd};
pub use self::proxy::{Flow, Proxy};
pub use self::sandbox::{in_sandbox, shell};
pub use self::wait::{eventually, soon, until};

/// For a session that the test lets expire. Others get the default, which survives a loaded machine.
pub const SHORT_SESSION: Duration = Duration::from_secs(3);

/// The end of a command line: a command that says that it runs, and ends with its stdin.
pub const HOLD: &[&str] = &["--", "sh", "-c", "echo running; exec cat"];

/// Why a call failed, which it must have.
#[track_caller]
pub fn refusal<T: Debug>(result: latchd_client::Result<T>) -> ErrorKind {
    result.expect_err("the call should have failed").kind()
}
