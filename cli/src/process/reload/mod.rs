//! Keeps a file current, and has a command reload it after each change.
//!
//! A reload is owed from just before the file is replaced until the command has succeeded. A marker beside the file
//! records that, so a watcher that starts again runs the reload that the last one missed.

mod command;
mod marker;

use std::fs;
use std::future::pending;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use latchd_client::Answerer;
use tokio::time::{Instant, sleep_until};

pub use self::command::ReloadCommand;
use self::marker::Marker;
use crate::io::{exit, replacement};
use crate::process::holding::Environment;
use crate::process::signals::Signals;
use crate::process::supervisor::Supervisor;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(30);

/// Whether the program has the file's present contents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Applied,
    /// With the reason, such as `nginx exited with 1`.
    Failed(String),
}

impl Outcome {
    /// Acknowledges or rejects the revisions that the file was made from. A failed reload is always tried again.
    pub fn answer<'a>(&self, revisions: impl IntoIterator<Item = &'a Answerer>) {
        for revision in revisions {
            match self {
                Self::Applied => revision.acknowledge(),
                Self::Failed(reason) => revision.reject_for_now(reason),
            }
        }
    }
}

/// Why [`Reloader::run`] returned.
pub enum Ending {
    Finished,
    Signal(i32),
}

/// The last reload, which failed.
struct Retry {
    reason: String,
    pause: Duration,
    due: Instant,
}

pub struct Reloader {
    file: PathBuf,
    command: ReloadCommand,
    environment: Environment,
    marker: Marker,
    is_owed: bool,
    retry: Option<Retry>,
    /// It is kept here so that a signal, which cancels `reload`, can be passed on.
    running: Option<Supervisor>,
}

impl Reloader {
    pub fn new(file: &Path, command: ReloadCommand) -> Result<Self> {
        let marker = Marker::of(file).with_context(|| format!("cannot write {}", file.display()))?;
        let is_owed = command.is_given() && marker.is_set();
        let environment = Environment::new();
        Ok(Self { file: file.to_owned(), command, environment, marker, is_owed, retry: None, running: None })
    }

    /// Does the work until it ends or a signal comes. No command is running when this returns.
    pub async fn run(mut self, work: impl AsyncFnOnce(&mut Self) -> Result<()>) -> Result<Ending> {
        let mut signals = Signals::listen()?;
        let signal = tokio::select! {
            biased;
            signal = signals.next() => signal,
            done = work(&mut self) => return done.map(|()| Ending::Finished),
        };
        if let Some(supervisor) = self.running.take() {
            command::stop(supervisor, &signal, &mut signals).await;
        }
        Ok(Ending::Signal(signal.number))
    }

    /// Replaces the file, unless it has these contents. `environment` is for the reloads from now on.
    pub fn write(&mut self, contents: &[u8], environment: Environment) -> Result<()> {
        self.environment = environment;
        if self.file.is_file() && fs::read(&self.file).is_ok_and(|present| present == contents) {
            return Ok(());
        }
        let cannot_write = || format!("cannot write {}", self.file.display());
        let next = replacement::prepare(&self.file, contents).with_context(cannot_write)?;
        if self.command.is_given() {
            self.marker.set().with_context(cannot_write)?;
            self.is_owed = true;
            self.retry = None;
        }
        next.commit().with_context(cannot_write)
    }

    /// Runs the command if a reload is owed. Until a retry is due, it gives the last failure again.
    pub async fn reload(&mut self) -> Result<Outcome> {
        if !self.is_owed {
            return Ok(Outcome::Applied);
        }
        if let Some(retry) = self.retry.as_ref().filter(|retry| Instant::now() < retry.due) {
            return Ok(Outcome::Failed(retry.reason.clone()));
        }
        let Err(error) = self.command.run(self.environment.clone(), &mut self.running).await else {
            self.marker
                .clear()
                .with_context(|| format!("cannot record the reload of {}", self.file.display()))?;
            self.is_owed = false;
            self.retry = None;
            return Ok(Outcome::Applied);
        };
        let reason = format!("{error:#}");
        exit::note(&format!("the reload of {} failed: {reason}", self.file.display()));
        let pause = self.retry.as_ref().map_or(FIRST_PAUSE, |retry| MAX_PAUSE.min(retry.pause * 2));
        self.retry = Some(Retry { reason: reason.clone(), pause, due: Instant::now() + pause });
        Ok(Outcome::Failed(reason))
    }

    /// Resolves when it is time to call `reload` again after a failure. Safe to cancel.
    pub async fn retry_due(&self) {
        match &self.retry {
            Some(retry) => sleep_until(retry.due).await,
            None => pending().await,
        }
    }
}
