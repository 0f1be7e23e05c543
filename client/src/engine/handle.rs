//! What the rest of the client holds of the engine.

use std::sync::Arc;
use std::time::Duration;

use latchd_proto::Method;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::call::{Call, Listener, Repeat};
use super::driver;
use super::pending::Pending;
use super::settings::Settings;
use super::shared::Shared;
use crate::error::Result;

/// The session lasts until this is closed or dropped. Guards and subscriptions keep it alive.
pub(crate) struct Engine {
    pub(super) shared: Arc<Shared>,
    pub(super) runtime: Handle,
}

impl Engine {
    pub async fn start(settings: Arc<Settings>) -> Result<Arc<Self>> {
        let shared = Shared::new(settings);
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

    /// Runs work that waits for a disk, and so must not be where heartbeats are sent.
    pub fn spawn_blocking(&self, work: impl FnOnce() + Send + 'static) {
        self.runtime.spawn_blocking(work);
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
