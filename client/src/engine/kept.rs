//! A hold that is taken again in each new session.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use super::{Engine, Guard, HoldState, Ticket};
use crate::error::{Error, ErrorKind, Outcome, Result};

pub const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// `Ok(Suspended)` also covers the time between two sessions.
type Standing = Result<HoldState>;

pub struct Kept {
    engine: Arc<Engine>,
    standing: watch::Receiver<Standing>,
    /// Dropping it makes the task release the hold.
    wanted: oneshot::Sender<()>,
    task: JoinHandle<Result<()>>,
}

impl Kept {
    pub fn new<T: Send + Sync + 'static>(
        engine: &Arc<Engine>,
        guard: Guard<T>,
        ask_again: impl Fn() -> Ticket<T> + Send + Sync + 'static,
    ) -> Self {
        let (report, standing) = watch::channel(Ok(HoldState::Held));
        let (wanted, unwanted) = oneshot::channel();
        let task = engine.runtime.spawn(async move {
            let mut guard = Some(guard);
            tokio::select! {
                _ = unwanted => match guard {
                    Some(guard) => guard.release().await,
                    None => Ok(()),
                },
                error = keep(&mut guard, &ask_again, &report) => {
                    report.send_modify(|standing| *standing = Err(error.clone()));
                    Err(error)
                }
            }
        });
        Self { engine: engine.clone(), standing, wanted, task }
    }

    pub fn state(&self) -> HoldState {
        match *self.standing.borrow() {
            Err(_) => HoldState::Lost,
            // The task may not have run since the deadline passed.
            Ok(_) if self.engine.valid_for().is_zero() => HoldState::Suspended,
            Ok(state) => state,
        }
    }

    pub async fn lost(&self) -> Error {
        let mut standing = self.standing.clone();
        let end = standing.wait_for(Result::is_err).await;
        end.ok().and_then(|end| end.clone().err()).unwrap_or_else(Error::closed)
    }

    /// Fails if it is lost for good.
    pub async fn check(&self) -> Result<()> {
        if self.state() == HoldState::Lost { Err(self.lost().await) } else { Ok(()) }
    }

    pub async fn release(self) -> Result<()> {
        drop(self.wanted);
        self.task.await.map_err(|_| Error::closed())?
    }
}

/// Ends only with a loss that is someone's decision, which taking the hold again would undo.
async fn keep<T>(
    slot: &mut Option<Guard<T>>,
    ask_again: &impl Fn() -> Ticket<T>,
    report: &watch::Sender<Standing>,
) -> Error {
    loop {
        if let Some(guard) = slot {
            let mut state = HoldState::Held;
            while state != HoldState::Lost {
                report.send_modify(|standing| *standing = Ok(state));
                // Nobody works under it, so it can learn of a suspend late, and thousands cost nothing.
                state = guard.changed_checking_every(Duration::MAX, state).await;
            }
            let loss = guard.lost().await;
            if loss.kind() != ErrorKind::SessionExpired {
                return loss;
            }
            *slot = None;
            report.send_modify(|standing| *standing = Ok(HoldState::Suspended));
        }
        match ask_again().granted().await {
            Ok(guard) => *slot = Some(guard),
            Err(error) if is_passing(&error) => tokio::time::sleep(RETRY_PAUSE).await,
            Err(error) => return error,
        }
    }
}

/// Whether asking again could help.
pub fn is_passing(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::SessionExpired => true,
        ErrorKind::Closed => false,
        _ => error.outcome() != Outcome::Rejected,
    }
}
