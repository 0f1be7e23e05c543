//! The supervisor process.

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};

use super::descendants::Descendants;
use super::{Channel, Order, Report, uptime};
use crate::signals::Signals;

/// Timers stand still while the machine is suspended, so the clock is read this often.
const CLOCK_CHECK: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Supervise {
    socket: String,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Supervise {
    pub async fn run(self) -> Result<()> {
        // With `latchd` gone already, there is nothing to do and nobody to tell.
        let Ok(socket) = UnixStream::connect(format!("\0{}", self.socket)).await else { return Ok(()) };
        let parent = process::getppid().map(Pid::as_raw_pid);
        ensure!(socket.peer_cred()?.pid() == parent, "the supervisor takes orders from its parent only");
        let mut channel = Channel::new(socket);
        let descendants = Descendants::adopt()?;
        let report = self.supervise(&mut channel).await;
        descendants.kill_all();
        drop(channel.send(&report?).await);
        Ok(())
    }

    async fn supervise(&self, channel: &mut Channel) -> Result<Report> {
        let mut deaths = signal(SignalKind::child())?;
        // A signal to every process, as from systemd, is for the command to act on.
        let mut signals = Signals::listen()?;
        let (mut command, mut valid_until) = (None, Duration::ZERO);
        loop {
            let left = valid_until.saturating_sub(uptime());
            tokio::select! {
                biased;
                order = channel.receive() => match order {
                    Some(Order::ValidUntil(time)) => valid_until = time,
                    Some(Order::Start { environment }) if uptime() < valid_until => match self.start(environment) {
                        Ok(pid) => command = pid,
                        Err(error) => return Ok(self.cannot_run(&error)),
                    },
                    Some(Order::Signal(number)) => {
                        if let (Some(pid), Some(signal)) = (command, Signal::from_named_raw(number)) {
                            _ = process::kill_process(pid, signal);
                        }
                    }
                    Some(Order::Start { .. }) | None => return Ok(Report::Killed),
                },
                _ = deaths.recv() => {
                    if let Some(status) = reap(command) {
                        return Ok(Report::Exited(status));
                    }
                }
                () = tokio::time::sleep(left.min(CLOCK_CHECK)), if command.is_some() => {}
                _ = signals.next() => {}
            }
            if command.is_some() && uptime() >= valid_until {
                return Ok(reap(command).map_or(Report::Killed, Report::Exited));
            }
        }
    }

    fn start(&self, environment: Vec<(String, String)>) -> io::Result<Option<Pid>> {
        let child = Command::new(&self.command[0]).args(&self.command[1..]).envs(environment).spawn()?;
        // The command stays in the caller's process group, so that the terminal works. This process
        // leaves it, so that what stops or kills that whole group spares the one that cleans up.
        process::setpgid(None, None)?;
        Ok(Some(Pid::from_child(&child)))
    }

    fn cannot_run(&self, error: &io::Error) -> Report {
        let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
        Report::CannotRun { status, message: format!("cannot run {}: {error}", self.command[0].display()) }
    }
}

/// Collects dead children, adopted ones too, and gives the command's status if it is among them.
fn reap(command: Option<Pid>) -> Option<u8> {
    while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
        if Some(pid) == command {
            return status
                .exit_status()
                .or(status.terminating_signal().map(|signal| 128 + signal))
                .map(|code| code as u8);
        }
    }
    None
}
