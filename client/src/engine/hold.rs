//! Something that a session holds until it lets go: a lock, a leadership, a registration, a pick.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use latchd_proto::Method;
use latchd_proto::v1::ReleaseRequest;
use prost::Message;
use tokio::sync::watch;
use tokio::time::timeout;

use super::call::{Call, Listener};
use super::clock::Moment;
use super::handle::Engine;
use super::hold_listener::{HoldListener, HoldState, Progress};
use super::pending::Pending;
use crate::error::{Error, ErrorKind, Outcome, Result};

/// Timers stand still while the machine is suspended, so a holder looks at the clock this often.
const CLOCK_CHECK: Duration = Duration::from_millis(100);

/// The caller's end of a hold, granted or not. Dropping it gives the hold up.
struct Hold {
    engine: Arc<Engine>,
    /// None once there is nothing to give up.
    id: Option<u64>,
    progress: watch::Receiver<Progress>,
}

impl Hold {
    /// `request` names the call that ends the hold on the server.
    fn give_up<M: Method>(&mut self, request: fn(u64) -> M) -> Option<Pending<M, ()>> {
        let id = self.id.take()?;
        let was_refused = {
            let progress = self.progress.borrow();
            let is_rejection =
                |end: &Error| end.outcome() == Outcome::Rejected && end.kind() != ErrorKind::Lost;
            progress.grant.is_none() && progress.end.as_ref().is_some_and(is_rejection)
        };
        if was_refused {
            return None;
        }
        self.engine.shared.state().release(id, &request(id)).map(|answer| Pending::new(answer, drop))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.give_up(|hold| ReleaseRequest { hold });
    }
}

impl Engine {
    /// Asks for a hold.
    pub(crate) fn hold<M: Method, T>(
        self: &Arc<Self>,
        request: &M,
        map: impl FnOnce(M::Response) -> T + Send + Sync + 'static,
    ) -> Ticket<T> {
        let (sender, progress) = watch::channel(Progress::default());
        let asked_at = Moment::now(self.settings().clock);
        let call =
            Call::new(request, Listener::Hold(HoldListener { progress: sender, asked_at, waited_ms: 0 }));
        let id = self.shared.state().submit(call);
        let decode = Box::new(|grant| Ok(map(M::Response::decode(grant)?)));
        Ticket { hold: Hold { engine: self.clone(), id, progress }, decode }
    }
}

/// A request for a hold that may still be waiting. Dropping it withdraws the request.
#[must_use = "dropping a ticket withdraws the request"]
pub struct Ticket<T> {
    hold: Hold,
    decode: Box<dyn FnOnce(Bytes) -> Result<T> + Send + Sync>,
}

impl<T> Ticket<T> {
    /// Waits until the server has given the request its place, first or not.
    pub async fn in_line(mut self) -> Result<Self> {
        self.wait_for(|progress| progress.is_queued || progress.grant.is_some()).await?;
        Ok(self)
    }

    /// Whether the grant has yet to come.
    pub fn is_waiting(&self) -> bool {
        let progress = self.hold.progress.borrow();
        progress.grant.is_none() && progress.end.is_none()
    }

    /// Resolves once [`granted`](Self::granted) would not wait. Dropping the future withdraws nothing.
    pub async fn ready(&self) {
        drop(self.hold.progress.clone().wait_for(|now| now.grant.is_some() || now.end.is_some()).await);
    }

    /// Waits for the grant. One that comes after the session's deadline is an error.
    pub async fn granted(mut self) -> Result<Guard<T>> {
        self.wait_for(|progress| progress.grant.is_some()).await?;
        let grant = self.hold.progress.borrow().grant.clone().unwrap_or_default();
        Ok(Guard { value: (self.decode)(grant)?, hold: self.hold })
    }

    async fn wait_for(&mut self, reached: fn(&Progress) -> bool) -> Result<()> {
        let progress = &mut self.hold.progress;
        progress.wait_for(|now| now.end.is_some() || reached(now)).await.map_err(|_| Error::closed())?;
        drop(self.hold.engine.shared.state());
        progress.borrow().end.clone().map_or(Ok(()), Err)
    }
}

/// A hold that was granted, and what the grant says. Dropping it releases the hold.
#[must_use = "dropping a guard releases its hold"]
pub struct Guard<T> {
    hold: Hold,
    value: T,
}

impl<T> Guard<T> {
    /// How the hold stands at this instant, by the clock.
    pub fn state(&self) -> HoldState {
        drop(self.hold.engine.shared.state());
        self.hold.progress.borrow().state()
    }

    /// How long the session is sure to last if no further heartbeat is answered. Zero once lost.
    pub fn valid_for(&self) -> Duration {
        let state = self.hold.engine.shared.state();
        state.valid_for().filter(|_| self.hold.progress.borrow().end.is_none()).unwrap_or_default()
    }

    /// Waits until the state differs from `known`, and gives the new one. It never leaves `Lost`.
    pub async fn changed(&self, known: HoldState) -> HoldState {
        self.changed_checking_every(CLOCK_CHECK, known).await
    }

    pub(super) async fn changed_checking_every(&self, period: Duration, known: HoldState) -> HoldState {
        let mut progress = self.hold.progress.clone();
        loop {
            progress.mark_unchanged();
            match self.state() {
                state if state != known => return state,
                HoldState::Lost => std::future::pending().await,
                _ => drop(timeout(self.valid_for().min(period), progress.changed()).await),
            }
        }
    }

    /// Resolves, with the reason, when the hold is lost: before the server can expire the session,
    /// and at once when someone deletes the hold's node.
    pub async fn lost(&self) -> Error {
        let mut state = HoldState::Held;
        while state != HoldState::Lost {
            state = self.changed(state).await;
        }
        self.loss().unwrap_or_else(Error::closed)
    }

    /// Releases the hold and waits for the server to confirm. It fails if the hold was lost before.
    pub async fn release(self) -> Result<()> {
        self.end_with(|hold| ReleaseRequest { hold }).await
    }

    /// Resolves when someone has asked the holder to let go. Nothing is taken from it.
    pub async fn asked(&self) {
        if self.hold.progress.clone().wait_for(|progress| progress.is_asked).await.is_err() {
            std::future::pending().await
        }
    }

    pub(crate) async fn end_with<M: Method>(mut self, request: fn(u64) -> M) -> Result<()> {
        let confirmation = self.hold.give_up(request);
        match (self.loss(), confirmation) {
            (Some(loss), _) => Err(loss),
            (None, Some(confirmation)) => confirmation.await,
            (None, None) => Ok(()),
        }
    }

    /// Trades it for another hold. Its release follows the request, in case that fails.
    pub(crate) fn exchange<M: Method, U: 'static>(
        self,
        request: fn(u64) -> M,
        map: fn(M::Response) -> U,
    ) -> Result<Ticket<U>> {
        match self.hold.id.filter(|_| self.state() != HoldState::Lost) {
            Some(id) => Ok(self.hold.engine.hold(&request(id), map)),
            None => Err(self.loss().unwrap_or_else(Error::closed)),
        }
    }

    fn loss(&self) -> Option<Error> {
        self.hold.progress.borrow().end.clone()
    }
}

impl<T> Deref for Guard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Guard<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Guard").field(&self.value).field(&self.state()).finish()
    }
}
