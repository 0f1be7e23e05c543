//! `latchd`'s side of the supervisor.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;
use tokio::process::{Child, Command};

use super::protocol::{Channel, Daemons, Order, Report, SUBCOMMAND, uptime};
use super::tag;
use crate::process::descendants::Descendants;

pub struct Supervisor {
    process: Child,
    channel: Channel,
    /// `None` if daemons are spared: they must not become children of this process.
    descendants: Option<Descendants>,
}

impl Supervisor {
    /// Starts a supervisor that waits to run `command`. It exits when this is dropped.
    pub async fn spawn(command: &[OsString]) -> Result<Self> {
        Self::spawn_with(command, Daemons::Killed).await
    }

    pub async fn spawn_with(command: &[OsString], daemons: Daemons) -> Result<Self> {
        let (descendants, daemons) = match daemons {
            Daemons::Killed => (Some(Descendants::adopt()?), "killed"),
            Daemons::Spared => (None, "spared"),
        };
        // An abstract socket leaves stdin to the command, and no file or descriptor behind.
        let name = format!("hold-{}-{}", std::process::id(), uptime().as_nanos());
        let listener = UnixListener::bind(format!("\0{name}"))?;
        // It goes by another name, so that `pkill latchd` leaves it to clean up.
        let mut process = Command::new("/proc/self/exe")
            .arg0("hold")
            .args([SUBCOMMAND, &name, daemons, "--"])
            .args(command)
            .env_remove(tag::VARIABLE)
            .spawn()
            .context("cannot start the command's supervisor")?;
        let pid = process.id().map(|pid| pid as i32);
        loop {
            let (socket, _) = tokio::select! {
                accepted = listener.accept() => accepted?,
                status = process.wait() => bail!("the command's supervisor ended early: {}", status?),
            };
            if socket.peer_cred()?.pid() == pid {
                return Ok(Self { process, channel: Channel::new(socket), descendants });
            }
        }
    }

    /// Lets the command live for as long as `valid_for` says, and gives that time.
    pub async fn extend(&mut self, valid_for: impl FnOnce() -> Duration) -> Duration {
        // The clock is read first, so that a freeze between the two can only shorten the time.
        let now = uptime();
        let time = valid_for();
        self.order(Order::ValidUntil(now.saturating_add(time))).await;
        time
    }

    pub async fn start(&mut self, environment: Vec<(String, String)>) {
        self.order(Order::Start { environment }).await;
    }

    pub async fn signal(&mut self, number: i32) {
        self.signal_late(number, Duration::ZERO).await;
    }

    /// Passes on a signal that came `ago`, unless the command was sent it too.
    pub async fn signal_late(&mut self, number: i32, ago: Duration) {
        self.order(Order::Signal { number, ago }).await;
    }

    /// Waits until nothing of the command is left. Safe to cancel.
    pub async fn report(&mut self) -> Result<Report> {
        let Some(report) = self.channel.receive().await else {
            self.descendants.iter().for_each(Descendants::kill_all);
            bail!("the command was killed, because its supervisor was");
        };
        Ok(report)
    }

    /// Kills the command and its descendants, and waits until they are dead.
    pub async fn kill(&mut self) -> Result<Report> {
        drop(self.channel.socket().shutdown().await);
        if let Some(pid) = self.process.id().and_then(|pid| Pid::from_raw(pid as i32)) {
            _ = kill_process(pid, Signal::CONT);
        }
        self.report().await
    }

    /// Waits for the process to exit, so that it is not left for an init that may never collect it.
    pub async fn dismiss(mut self) {
        drop(self.channel);
        drop(self.process.wait().await);
    }

    /// If the supervisor is gone, `report` says so.
    async fn order(&mut self, order: Order) {
        drop(self.channel.send(&order).await);
    }
}
