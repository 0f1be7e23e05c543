//! A hold that is taken again in each new session.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinHandle;

use super::{Engine, Guard, HoldState, Ticket};
use crate::error::{Error, ErrorKind, Outcome, Result};

pub const RETRY_PAUSE: Duration = Duration::from_millis(100);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(1);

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
        Self::start(engine, guard, ask_again, None)
    }

    /// It is also asked for again after a removal or a refusal. Such a request may wait for long, so it is
    /// made anew whenever `outdated` wakes its waiters.
    pub fn persistent<T: Send + Sync + 'static>(
        engine: &Arc<Engine>,
        guard: Guard<T>,
        ask_again: impl Fn() -> Ticket<T> + Send + Sync + 'static,
        outdated: Arc<Notify>,
    ) -> Self {
        Self::start(engine, guard, ask_again, Some(outdated))
    }

    fn start<T: Send + Sync + 'static>(
        engine: &Arc<Engine>,
        guard: Guard<T>,
        ask_again: impl Fn() -> Ticket<T> + Send + Sync + 'static,
        outdated: Option<Arc<Notify>>,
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
                error = keep(&mut guard, &ask_again, outdated.as_deref(), &report) => {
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

    pub fn lost(&self) -> impl Future<Output = Error> + use<> {
        let mut standing = self.standing.clone();
        async move {
            let end = standing.wait_for(Result::is_err).await;
            end.ok().and_then(|end| end.clone().err()).unwrap_or_else(Error::closed)
        }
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

/// Unless it is persistent, it ends with a loss that is someone's decision, which taking the hold
/// again would undo.
async fn keep<T>(
    slot: &mut Option<Guard<T>>,
    ask_again: &impl Fn() -> Ticket<T>,
    outdated: Option<&Notify>,
    report: &watch::Sender<Standing>,
) -> Error {
    let persists = |error: &Error| outdated.is_some() && error.kind() != ErrorKind::Closed;
    loop {
        if let Some(guard) = slot {
            let mut state = HoldState::Held;
            while state != HoldState::Lost {
                report.send_modify(|standing| *standing = Ok(state));
                // Nobody works under it, so it can learn of a suspend late, and thousands cost nothing.
                state = guard.changed_checking_every(Duration::MAX, state).await;
            }
            let loss = guard.lost().await;
            if loss.kind() != ErrorKind::SessionExpired && !persists(&loss) {
                return loss;
            }
            *slot = None;
            report.send_modify(|standing| *standing = Ok(HoldState::Suspended));
        }
        let edited = OptionFuture::from(outdated.map(Notify::notified));
        let answer = tokio::select! {
            biased;
            Some(()) = edited => continue,
            answer = ask_again().granted() => answer,
        };
        match answer {
            Ok(guard) => *slot = Some(guard),
            Err(error) if is_passing(&error) => tokio::time::sleep(RETRY_PAUSE).await,
            Err(error) if persists(&error) => {
                tracing::warn!(%error, "cannot create a kept node again yet");
                tokio::time::sleep(PAUSE_AFTER_REFUSAL).await;
            }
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
