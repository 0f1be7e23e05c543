//! The supervisor process.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use rustix::process::{self, Pid, WaitOptions, WaitStatus};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};

use super::delivery::{Delivery, SAME_SIGNAL};
use super::protocol::{Channel, Daemons, LAUNCH, Order, Report, uptime};
use super::sentinel::Sentinel;
use super::tag::Tag;
use crate::process::descendants::{self, Descendants};
use crate::process::signals::Signals;

/// Timers stand still while the machine is suspended, so the clock is read this often.
const CLOCK_CHECK: Duration = Duration::from_millis(100);
/// How long the rest of a command that was asked to end may clean up, if the hold lasts.
const GRACE: Duration = Duration::from_secs(60);
/// A signal that comes this far into the grace period is a second one, and ends it.
const SECOND_SIGNAL: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Supervise {
    socket: String,
    daemons: Daemons,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

enum Stage {
    Unstarted,
    Running(Pid),
    /// The command has exited, and may have left descendants.
    Ended {
        status: u8,
        at: Instant,
        asked: HashSet<Pid>,
    },
}

impl Supervise {
    pub async fn run(self) -> Result<()> {
        // With `latchd` gone already, there is nothing to do and nobody to tell.
        let Ok(socket) = UnixStream::connect(format!("\0{}", self.socket)).await else { return Ok(()) };
        let parent = process::getppid().map(Pid::as_raw_pid);
        ensure!(socket.peer_cred()?.pid() == parent, "the supervisor takes orders from its parent only");
        let mut channel = Channel::new(socket);
        let descendants = Descendants::adopt()?;
        Tag::shed();
        let tag = Tag::unique();
        // An image with no shell has no sentinel, and can run no script either.
        let mut sentinel = Sentinel::spawn(tag).ok();
        let mut delivery = Delivery::default();
        let report = self.supervise(&mut channel, tag, &mut sentinel, &mut delivery).await;
        let has_ended_by_itself = matches!(report, Ok(Report::Exited(_))) && !delivery.was_signalled();
        if has_ended_by_itself && self.daemons == Daemons::Spared {
            sentinel.into_iter().for_each(Sentinel::dismiss);
        } else {
            descendants.kill_all();
        }
        drop(channel.send(&report?).await);
        Ok(())
    }

    async fn supervise(
        &self,
        channel: &mut Channel,
        tag: Tag,
        sentinel: &mut Option<Sentinel>,
        delivery: &mut Delivery,
    ) -> Result<Report> {
        let mut deaths = signal(SignalKind::child())?;
        let mut signals = Signals::listen()?;
        let mut stage = Stage::Unstarted;
        let mut valid_until = Duration::ZERO;
        delivery.group = descendants::group_of(process::getpid());
        loop {
            let pause =
                valid_until.saturating_sub(uptime()).min(delivery.until_next_is_due().unwrap_or(CLOCK_CHECK));
            tokio::select! {
                biased;
                order = channel.receive() => match order {
                    Some(Order::ValidUntil(time)) => valid_until = time,
                    Some(Order::Start { environment }) if uptime() < valid_until => {
                        stage = Stage::Running(self.start(environment, tag).context("cannot start the command")?);
                    }
                    Some(Order::Signal { number, ago }) => delivery.latchd_had(number, ago),
                    Some(Order::Start { .. }) | None => return Ok(Report::Killed),
                },
                Some(number) = Sentinel::next(sentinel) => delivery.sentinel_had(number),
                received = signals.next() => delivery.supervisor_had(received.number),
                _ = deaths.recv() => {}
                () = tokio::time::sleep(pause), if !matches!(stage, Stage::Unstarted) => {}
            }
            while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
                if matches!(stage, Stage::Running(command) if command == pid) {
                    status
                        .terminating_signal()
                        .into_iter()
                        .for_each(|signal| delivery.note_if_stopping(signal));
                    stage = Stage::Ended {
                        status: as_a_shell_gives(status),
                        at: Instant::now(),
                        asked: HashSet::new(),
                    };
                }
            }
            let has_run_out = uptime() >= valid_until;
            match &mut stage {
                Stage::Unstarted => {}
                Stage::Running(_) if has_run_out => return Ok(Report::Killed),
                Stage::Running(command) => delivery.pass_on(Some(*command)),
                Stage::Ended { status, at, asked } => {
                    delivery.pass_on(None);
                    let mut orphans = descendants::children();
                    orphans.retain(|pid| sentinel.as_ref().is_none_or(|sentinel| !sentinel.is(*pid)));
                    if has_run_out || orphans.is_empty() || !has_grace(delivery, *at) {
                        return Ok(Report::Exited(*status));
                    }
                    if at.elapsed() >= SAME_SIGNAL && delivery.stopped_at().is_some() {
                        orphans
                            .into_iter()
                            .filter(|pid| asked.insert(*pid))
                            .for_each(|pid| delivery.ask_to_end(pid));
                    }
                }
            }
        }
    }

    fn start(&self, environment: Vec<(String, String)>, tag: Tag) -> io::Result<Pid> {
        let mut launcher = Command::new("/proc/self/exe");
        launcher
            .arg0("hold")
            .args([LAUNCH, &std::process::id().to_string(), &tag.0.to_string(), "--"])
            .args(&self.command);
        let child = launcher.envs(environment).spawn()?;
        // The command stays in the caller's process group, so that the terminal works. This process
        // leaves it, so that what stops or kills that whole group spares the one that cleans up.
        process::setpgid(None, None)?;
        Ok(Pid::from_child(&child))
    }
}

/// Only a command that was asked to end has a grace period. Word of the signal may come just after its exit.
fn has_grace(delivery: &Delivery, ended: Instant) -> bool {
    match delivery.stopped_at() {
        Some(asked) => asked < ended + SECOND_SIGNAL && ended.elapsed() < GRACE,
        None => ended.elapsed() < SAME_SIGNAL,
    }
}

fn as_a_shell_gives(status: WaitStatus) -> u8 {
    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or_default() as u8
}
