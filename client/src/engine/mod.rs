//! One session on one pipelined stream, generic over methods: unary calls, holds and subscriptions.
//!
//! Callers put calls in the `table`. The connection pulls them out in batches, and the `driver`
//! task hands replies back, sends heartbeats and reconnects. The engine knows no recipe.

mod call;
mod clock;
mod driver;
mod hold;
mod kept;
mod pending;
mod servers;
mod state;
mod subscription;
mod table;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use latchd_proto::Method;
use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::call::Repeat;
use self::call::{Call, Listener};
pub(crate) use self::clock::{Clock, system_clock};
pub(crate) use self::hold::milliseconds;
pub use self::hold::{Guard, HoldState, Ticket};
pub(crate) use self::kept::{Kept, RETRY_PAUSE, is_passing};
pub use self::pending::Pending;
pub(crate) use self::servers::{Servers, request};
use self::state::State;
pub use self::subscription::Subscription;
pub use self::transport::{Inbound, Outbound, Transport};
use crate::builder::Settings;
use crate::error::{ErrorKind, Result};

/// What callers, the connection and the driver share.
struct Shared {
    settings: Arc<Settings>,
    state: Mutex<State>,
}

impl Shared {
    /// The only way to the state, so that whoever wakes first notices a deadline that has passed.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.expire_if_due();
        state
    }

    fn close(self: Arc<Self>) -> impl Future<Output = Result<()>> {
        let farewell = self.state().begin_closing();
        async move {
            let Some(farewell) = farewell else { return Ok(()) };
            let answer = farewell.await;
            self.state().finish_closing();
            match answer {
                Ok(Err(error)) if error.kind() != ErrorKind::SessionExpired => Err(error),
                _ => Ok(()),
            }
        }
    }
}

/// The session lasts until this is closed or dropped. Guards and subscriptions keep it alive.
pub(crate) struct Engine {
    shared: Arc<Shared>,
    runtime: Handle,
}

impl Engine {
    pub async fn start(settings: Arc<Settings>) -> Result<Arc<Self>> {
        let shared = Arc::new(Shared { settings, state: Mutex::default() });
        driver::start(shared.clone()).await?;
        Ok(Arc::new(Self { shared, runtime: Handle::current() }))
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.shared.settings
    }

    pub fn session_id(&self) -> Option<u64> {
        self.shared.state().session_id()
    }

    pub fn session_timeout(&self) -> Option<Duration> {
        self.shared.state().session_timeout()
    }

    pub fn valid_for(&self) -> Duration {
        self.shared.state().valid_for().unwrap_or_default()
    }

    pub fn server(&self) -> Option<String> {
        self.shared.state().server().map(str::to_owned)
    }

    /// Queues a unary call now, so that calls apply in the order they were made.
    pub fn call<M: Method, T>(
        &self,
        request: &M,
        repeat: Repeat,
        map: fn(M::Response) -> T,
    ) -> Pending<M, T> {
        let (answer, answered) = oneshot::channel();
        let call = Call::new(request, Listener::Unary { answer, repeat });
        self.shared.state().submit(call);
        Pending::new(answered, map)
    }

    /// Runs work in the background, until the handle is dropped.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(self.runtime.spawn(work))
    }

    pub async fn close(&self) -> Result<()> {
        // A task of its own, so that the driver stops even if the caller gives up waiting.
        self.runtime.spawn(self.shared.clone().close()).await.unwrap_or(Ok(()))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.runtime.spawn(self.shared.clone().close());
    }
}
