use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::settings::Settings;
use super::state::State;
use crate::error::{ErrorKind, Result};

/// What callers, the connection and the driver share.
pub(super) struct Shared {
    pub settings: Arc<Settings>,
    state: Mutex<State>,
}

impl Shared {
    pub fn new(settings: Arc<Settings>) -> Arc<Self> {
        Arc::new(Self { settings, state: Mutex::default() })
    }

    /// The only way to the state, so that whoever wakes first notices a deadline that has passed.
    pub fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.expire_if_due();
        state
    }

    pub fn close(self: Arc<Self>) -> impl Future<Output = Result<()>> {
        let closed = self.state().begin_closing();
        async move {
            let Some(closed) = closed else { return Ok(()) };
            let answer = closed.await;
            self.state().finish_closing();
            match answer {
                Ok(Err(error)) if error.kind() != ErrorKind::SessionExpired => Err(error),
                _ => Ok(()),
            }
        }
    }
}
