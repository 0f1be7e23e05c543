//! Running a command for as long as something is held.

use std::ffi::OsString;
use std::future::pending;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use futures_util::FutureExt;
use futures_util::future::Fuse;
use latchd_client::{Client, Error, ErrorKind, Fence, Guard};
use signal_hook::consts::SIGTERM;

use crate::io::exit::{self, Exit};
use crate::options::connection::Connection;
use crate::process::signals::Signals;
use crate::process::supervisor::{Report, Supervisor};

/// Time for the command to die in, before the hold's time is up.
const KILL_AHEAD: Duration = Duration::from_millis(200);
const MIN_PAUSE: Duration = Duration::from_millis(5);

pub type Environment = Vec<(String, String)>;

pub trait Held: Sized {
    /// How long the command may run on if `latchd` were frozen now.
    fn valid_for(&self) -> Duration;
    async fn lost(&self) -> Error;

    /// Resolves when the command is to be asked to end.
    async fn should_stop(&self) {
        pending().await
    }

    /// Comes before SIGTERM is passed on to the command. A second SIGTERM cuts it short.
    async fn prepare_to_stop(&self) {}

    /// What is left to do once the command has ended, before the session is closed.
    async fn end(self, ran: Result<()>) -> Result<()> {
        ran
    }
}

/// A guard, and how its command is treated.
pub struct Holding<T, M>(pub Guard<T>, pub M);

pub trait Manner<T>: Sized {
    async fn should_stop(&self, _: &Guard<T>) {
        pending().await
    }

    async fn end(_: Guard<T>, ran: Result<()>) -> Result<()> {
        ran
    }
}

impl<T> Manner<T> for () {}

impl<T, M: Manner<T>> Held for Holding<T, M> {
    fn valid_for(&self) -> Duration {
        self.0.valid_for()
    }

    async fn lost(&self) -> Error {
        self.0.lost().await
    }

    async fn should_stop(&self) {
        self.1.should_stop(&self.0).await;
    }

    async fn end(self, ran: Result<()>) -> Result<()> {
        M::end(self.0, ran).await
    }
}

/// What to do when someone asks for the hold.
#[derive(Args, Clone, Copy)]
pub struct Yielding {
    /// Send the command SIGTERM when someone asks the holder to let go
    #[arg(long = "yield")]
    yields: bool,
}

impl<T> Manner<T> for Yielding {
    async fn should_stop(&self, guard: &Guard<T>) {
        guard.asked().await;
        if !self.yields {
            exit::note("someone has asked for this hold; the command runs on, since --yield was not given");
            pending().await
        }
    }
}

/// What a command under locks or a leadership is told. The fence is that of the first.
pub fn tokens(fences: &[Fence]) -> Environment {
    let tokens: Vec<_> = fences.iter().map(|fence| fence.token.to_string()).collect();
    let fence =
        fences.first().map(|fence| ("LATCHD_FENCE".to_owned(), format!("{}:{}", fence.path, fence.token)));
    fence.into_iter().chain([("LATCHD_TOKEN".to_owned(), tokens.join(" "))]).collect()
}

/// Takes a hold, runs the command under it, and lets go once nothing of the command is left.
pub async fn run<H: Held>(
    connection: &Connection,
    what: &str,
    command: &[OsString],
    take: impl AsyncFnOnce(&Client) -> Result<(H, Environment)>,
) -> Result<()> {
    let builder = connection.builder()?;
    let (supervisor, client) = tokio::join!(Supervisor::spawn(command), connection.connect(builder));
    let mut supervisor = supervisor?;
    let client = client?;
    let mut signals = Signals::listen()?;
    let result = async {
        let (held, environment) =
            signals.interrupt(take(&client)).await?.map_err(|error| not_acquired(what, error))?;
        let ran = attend(&mut supervisor, &mut signals, &held, environment).await;
        signals.interrupt(held.end(ran)).await?
    }
    .await;
    tokio::join!(connection.close(&client), supervisor.dismiss());
    result
}

pub fn not_acquired(what: &str, error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref().map(Error::kind) {
        Some(ErrorKind::NotAcquired) => Exit::with(exit::NOT_ACQUIRED, format!("{what}: {error}")).into(),
        Some(ErrorKind::SessionExpired | ErrorKind::Lost) => {
            Exit::with(exit::NOT_ACQUIRED, format!("{what}: not acquired: {error}")).into()
        }
        _ => error,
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
    let mut should_stop = pin!(held.should_stop().fuse());
    let mut preparing = pin!(Fuse::terminated());
    let mut terminated_at: Option<Instant> = None;
    let mut why = "no member confirmed it in time".to_owned();
    let report = loop {
        tokio::select! {
            biased;
            report = supervisor.report() => break report?,
            loss = &mut lost => {
                why = loss.to_string();
                break supervisor.kill().await?;
            }
            () = &mut should_stop => supervisor.signal(SIGTERM).await,
            () = &mut preparing => {
                let ago = terminated_at.map(|at| at.elapsed()).unwrap_or_default();
                supervisor.signal_late(SIGTERM, ago).await;
            }
            signal = signals.next() => {
                if signal.number == SIGTERM && terminated_at.is_none() {
                    terminated_at = Some(Instant::now());
                    preparing.set(held.prepare_to_stop().fuse());
                } else if !signal.is_from_keyboard {
                    if signal.number == SIGTERM {
                        preparing.set(Fuse::terminated());
                    }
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
        Report::Killed => {
            Exit::with(exit::LOST, format!("the hold was lost, so the command was killed: {why}"))
        }
    }
    .into())
}
