//! Running a command for as long as something is held.

use std::ffi::OsString;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use latchd_client::{Claim, Client, Error, ErrorKind, Guard};

use crate::connection::Connection;
use crate::exit::{self, Exit};
use crate::signals::Signals;
use crate::supervisor::{Report, Supervisor};

/// Time for the command to die in, before the hold's time is up.
const KILL_AHEAD: Duration = Duration::from_millis(200);
const MIN_PAUSE: Duration = Duration::from_millis(5);

pub type Environment = Vec<(String, String)>;

pub trait Held {
    /// How long the command may run on if `latchd` were frozen now.
    fn valid_for(&self) -> Duration;
    async fn lost(&self) -> Error;
}

impl<T> Held for Guard<T> {
    fn valid_for(&self) -> Duration {
        Guard::valid_for(self)
    }

    async fn lost(&self) -> Error {
        Guard::lost(self).await
    }
}

/// What a command under a lock or a leadership is told.
pub fn with_token(guard: Guard<Claim>) -> (Guard<Claim>, Environment) {
    let fence = guard.fence();
    let token = ("LATCHD_TOKEN".to_owned(), fence.token.to_string());
    (guard, vec![token, ("LATCHD_FENCE".to_owned(), format!("{}:{}", fence.path, fence.token))])
}

/// Takes a hold, runs the command under it, and lets go once nothing of the command is left.
pub async fn run<H: Held>(
    connection: &Connection,
    what: &str,
    command: &[OsString],
    take: impl AsyncFnOnce(&Client) -> Result<(H, Environment), Error>,
) -> Result<()> {
    let builder = connection.builder()?;
    let (supervisor, client) = tokio::join!(Supervisor::spawn(command), builder.connect());
    let (mut supervisor, client) = (supervisor?, client?);
    let mut signals = Signals::listen()?;
    let result = async {
        let (held, environment) =
            signals.interrupt(take(&client)).await?.map_err(|error| not_acquired(what, error))?;
        attend(&mut supervisor, &mut signals, &held, environment).await
    }
    .await;
    tokio::join!(connection.close(&client), supervisor.dismiss());
    result
}

pub fn not_acquired(what: &str, error: Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::NotAcquired => Exit::with(exit::NOT_ACQUIRED, format!("{what}: {error}")).into(),
        ErrorKind::SessionExpired | ErrorKind::Lost => {
            Exit::with(exit::NOT_ACQUIRED, format!("{what}: not acquired: {error}")).into()
        }
        _ => error.into(),
    }
}

async fn attend(
    supervisor: &mut Supervisor,
    signals: &mut Signals,
    held: &impl Held,
    environment: Environment,
) -> Result<()> {
    let ahead = KILL_AHEAD.min(held.valid_for() / 10);
    let time_left = || held.valid_for().saturating_sub(ahead);
    let mut left = supervisor.extend(time_left).await;
    supervisor.start(environment).await;
    let mut lost = pin!(held.lost());
    let mut why = "no member confirmed it in time".to_owned();
    let report = loop {
        tokio::select! {
            biased;
            report = supervisor.report() => break report?,
            loss = &mut lost => {
                why = loss.to_string();
                break supervisor.kill().await?;
            }
            signal = signals.next() => {
                if !signal.is_from_keyboard {
                    supervisor.signal(signal.number).await;
                }
            }
            () = tokio::time::sleep(MIN_PAUSE.max(left / 8)) => {}
        }
        left = supervisor.extend(time_left).await;
    };
    Err(match report {
        Report::Exited(0) => return Ok(()),
        Report::Exited(status) => Exit::quietly(status),
        Report::CannotRun { status, message } => Exit::with(status, message),
        Report::Killed => {
            Exit::with(exit::LOST, format!("the hold was lost, so the command was killed: {why}"))
        }
    }
    .into())
}
