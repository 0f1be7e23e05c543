//! A number by which a command's descendants are found once their supervisor is dead.
//!
//! It is kept twice. A variable is lost by programs that clear their environment or set their title. The soft
//! limit on file locks, which Linux does not enforce, passes to all of those, but not under a low hard limit.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::protocol::uptime;

pub const VARIABLE: &str = "HOLD_MARK";

#[derive(Clone, Copy)]
pub struct Tag(pub u64);

impl Tag {
    /// No other supervisor on this machine has it, and nobody would choose it as a limit.
    pub fn unique() -> Self {
        Self(1 << 62 | u64::from(std::process::id()) << 40 | (uptime().as_micros() as u64 % (1 << 40)))
    }

    /// Sets the limit of this process, and of all that it starts from now on.
    pub fn take(self) {
        set_soft_limit(Some(self.0));
    }

    /// For a supervisor that runs below another's command, and must live to end its own.
    pub fn shed() {
        set_soft_limit(getrlimit(Resource::Locks).maximum);
    }
}

/// It fails only under a lower hard limit. The command must run there too.
fn set_soft_limit(current: Option<u64>) {
    _ = setrlimit(Resource::Locks, Rlimit { current, ..getrlimit(Resource::Locks) });
}
