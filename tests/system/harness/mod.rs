//! Servers, commands and faults for the tests. All of it stays on loopback or in namespaces of the
//! test's own, and ends when dropped.

pub mod ads;
mod authority;
mod cluster;
pub mod files;
pub mod h2;
pub mod history;
pub mod http;
mod member;
mod port;
mod process;
mod proxy;
mod sandbox;
mod usage;
mod wait;
pub mod wire;

use std::fmt::Debug;
use std::time::Duration;

use latchd_client::{Builder, Client, ErrorKind};

pub use self::authority::Authority;
pub use self::cluster::Cluster;
pub use self::member::Member;
pub use self::port::Port;
pub use self::process::{Finished, Process, binary, latchd};
pub use self::proxy::{Flow, Proxy, pump};
pub use self::sandbox::{in_sandbox, shell};
pub use self::usage::allow_many_descriptors;
pub use self::wait::{eventually, soon, until};

/// For a session that the test lets expire.
pub const SHORT_SESSION: Duration = Duration::from_secs(6);

/// What all other sessions get: no fault here, and no pause of a loaded machine, outlasts it.
pub const LONG_SESSION: Duration = Duration::from_secs(40);

/// For a node whose backup is to be quick to restore.
pub const BRIEF_SESSIONS: &str = "maxSessionTimeout=1s\nlatchd.maxLease=1s\n";

/// For a test that waits until a silent leader or a lost quorum is noticed, and bears other elections.
/// Without it a loaded machine causes none, and a killed leader is still replaced at once.
pub const QUICK_ELECTIONS: &str = "latchd.electionTimeout=1s\n";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

/// The end of a command line: a command that says that it runs, and ends with its stdin.
pub const HOLD: &[&str] = &["--", "sh", "-c", "echo running; exec cat"];

/// Why a call failed, which it must have.
#[track_caller]
pub fn refusal<T: Debug>(result: latchd_client::Result<T>) -> ErrorKind {
    result.expect_err("the call should have failed").kind()
}

/// A client that a loaded machine does not disturb.
pub fn patient(servers: &str) -> Builder {
    Client::builder(servers).connect_timeout(CONNECT_TIMEOUT).session_timeout(LONG_SESSION)
}
