//! What `latchd` and its supervisor say to each other.

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use rustix::time::{ClockId, clock_gettime};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;

pub const SUBCOMMAND: &str = "supervise";
pub const LAUNCH: &str = "launch";

/// What becomes of the descendants of a command that has ended by itself.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Daemons {
    Killed,
    /// A reload may start the program's next process, as HAProxy's does.
    Spared,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Kill everything at this time of `uptime`, unless told a later one.
    ValidUntil(Duration),
    Start {
        environment: Vec<(String, String)>,
    },
    Signal {
        number: i32,
        ago: Duration,
    },
}

/// Sent once nothing of the command is left, but for daemons that are spared.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// With the status that a shell would give.
    Exited(u8),
    /// The hold's time ran out, or the orders ended.
    Killed,
}

/// A clock that both processes share, and that runs through suspend.
pub(super) fn uptime() -> Duration {
    let now = clock_gettime(ClockId::Boottime);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// Lines of JSON between the two processes.
pub(super) struct Channel(Lines<BufReader<UnixStream>>);

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket).lines())
    }

    pub fn socket(&mut self) -> &mut UnixStream {
        self.0.get_mut().get_mut()
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        Ok(self.socket().write_all(line.as_bytes()).await?)
    }

    /// None once the other side is gone. Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.0.next_line().await.ok()??).ok()
    }
}
