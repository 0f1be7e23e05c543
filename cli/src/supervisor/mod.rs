//! Runs a command so that it and all its descendants die before a hold can pass on.
//!
//! `latchd` cannot promise that by itself, since it may be killed or frozen. So it starts a copy of
//! itself, the supervisor, as the command's parent, and keeps telling it until when the hold is
//! valid. The supervisor kills everything when that time passes, or when the socket closes. Each of
//! the two is a subreaper, so that no descendant escapes by losing its parent. If both are killed, the
//! kernel kills the command, and the sentinel its descendants.

mod delivery;
mod descendants;
mod handle;
mod launcher;
mod mark;
mod process;
mod sentinel;

use std::time::Duration;

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;

pub use self::descendants::ignores;
pub use self::handle::Supervisor;
pub use self::launcher::Launch;
pub use self::process::Supervise;

pub const SUBCOMMAND: &str = "supervise";
pub const LAUNCH: &str = "launch";

#[derive(Serialize, Deserialize)]
enum Order {
    /// Kill everything at this time of `uptime`, unless told a later one.
    ValidUntil(Duration),
    Start {
        environment: Vec<(String, String)>,
    },
    Signal(i32),
}

/// Sent once nothing of the command is left.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// With the status that a shell would give.
    Exited(u8),
    /// The hold's time ran out, or the orders ended.
    Killed,
}

/// A clock that both processes share, and that runs through suspend.
fn uptime() -> Duration {
    let now = clock_gettime(ClockId::Boottime);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// Lines of JSON between the two processes.
struct Channel(Lines<BufReader<UnixStream>>);

impl Channel {
    fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket).lines())
    }

    fn socket(&mut self) -> &mut UnixStream {
        self.0.get_mut().get_mut()
    }

    async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        Ok(self.socket().write_all(line.as_bytes()).await?)
    }

    /// None once the other side is gone. Safe to cancel.
    async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.0.next_line().await.ok()??).ok()
    }
}
