//! One run of the reload command, under a supervisor that kills it if `latchd` dies.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;

use crate::process::holding::Environment;
use crate::process::signals::{Received, Signals};
use crate::process::supervisor::{Daemons, Report, Supervisor};

/// How long the command has to end, once the watcher has been stopped.
const GRACE: Duration = Duration::from_secs(5);

/// For a command that has an `--output` flag.
#[derive(Args)]
pub struct ReloadCommand {
    /// Kill CMD after this long, which counts as a failure
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = parse_timeout)]
    reload_timeout: Duration,
    /// Run this after each change of the file, and again until it succeeds
    #[arg(last = true, requires = "output", value_name = "CMD")]
    command: Vec<OsString>,
}

fn parse_timeout(text: &str) -> Result<Duration> {
    let timeout = humantime::parse_duration(text)?;
    if timeout.is_zero() {
        bail!("no command could run in that time");
    }
    Ok(timeout)
}

impl ReloadCommand {
    pub(super) fn is_given(&self) -> bool {
        !self.command.is_empty()
    }

    /// If this is cancelled, `running` has the supervisor.
    pub(super) async fn run(&self, environment: Environment, running: &mut Option<Supervisor>) -> Result<()> {
        let supervisor = running.insert(Supervisor::spawn_with(&self.command, Daemons::Spared).await?);
        supervisor.extend(|| self.reload_timeout).await;
        supervisor.start(environment).await;
        let report = supervisor.report().await;
        if let Some(supervisor) = running.take() {
            supervisor.dismiss().await;
        }
        let program = self.command[0].display();
        match report? {
            Report::Exited(0) => Ok(()),
            Report::Exited(status) => bail!("{program} exited with {status}"),
            Report::Killed => {
                bail!("{program} was killed after {}", humantime::format_duration(self.reload_timeout))
            }
        }
    }
}

/// Passes the signal on, and waits until nothing of the command is left. A second signal kills it.
pub(super) async fn stop(mut supervisor: Supervisor, signal: &Received, signals: &mut Signals) {
    supervisor.extend(|| GRACE).await;
    if !signal.is_from_keyboard {
        supervisor.signal(signal.number).await;
    }
    drop(signals.interrupt(tokio::time::timeout(GRACE, supervisor.report())).await);
    supervisor.dismiss().await;
}
