//! What a user of a generated stub keeps, as docs/grpc.md says: how long the session is sure to last.

use std::sync::Arc;
use std::time::Duration;

use latchd_client::HoldState;
use latchd_proto::v1::{Grant, SessionRequest, Validity};
use parking_lot::Mutex;

use super::holds::{Held, believe};
use super::locks::exclusive;
use crate::world::millis;
use crate::world::process::local_clock;

pub const LOCK: &str = "/lock";

pub fn new_session() -> SessionRequest {
    SessionRequest { timeout_ms: millis(1000..4000).as_millis() as u32, ..Default::default() }
}

/// On the client's own clock. Once it has passed, nothing renews it.
#[derive(Clone)]
pub struct Deadline(Arc<Mutex<Duration>>);

impl Deadline {
    pub fn new(sent: Duration, validity: &Validity) -> Self {
        Self(Arc::new(Mutex::new(sent + Duration::from_millis(validity.valid_for_ms.into()))))
    }

    pub fn renew(&self, sent: Duration, validity: &Validity) {
        if !self.left().is_zero() {
            let until = &mut *self.0.lock();
            *until = (*until).max(sent + Duration::from_millis(validity.valid_for_ms.into()));
        }
    }

    pub fn left(&self) -> Duration {
        self.0.lock().saturating_sub(local_clock())
    }

    /// Checks a grant, unless it has come too late. The lock counts as held until the result is dropped.
    pub fn accept(&self, session: u64, grant: &Grant) -> Option<Arc<Self>> {
        if self.left().is_zero() {
            return None;
        }
        exclusive(LOCK, grant.token);
        let held = Arc::new(self.clone());
        believe(LOCK, session, &held);
        Some(held)
    }
}

impl Held for Deadline {
    fn state(&self) -> HoldState {
        if self.left().is_zero() { HoldState::Lost } else { HoldState::Held }
    }
}
