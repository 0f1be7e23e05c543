//! Answers a stream's heartbeats beside its other requests.

use std::time::Duration;

use latchd_core::Error;
use latchd_replica::Link;
use tokio::sync::watch;

use super::binding::Binding;

/// When heartbeats come faster than a quorum confirms them, only the newest is answered.
#[derive(Default)]
pub(crate) struct Heartbeats(watch::Sender<Option<u64>>);

impl Heartbeats {
    pub fn ask(&self, id: u64) {
        self.0.send_replace(Some(id));
    }

    /// Gives `reply` each confirmed heartbeat's id and the session's timeout, which is zero if there is no session.
    /// Returns why the stream must end.
    pub async fn answer(&self, link: &Link, binding: &Binding, reply: impl Fn(u64, Duration)) -> Error {
        let mut asked = self.0.subscribe();
        asked.mark_changed();
        loop {
            let _ = asked.changed().await;
            let Some(id) = *asked.borrow_and_update() else { continue };
            let timeout = match binding.attachment() {
                Some(by) => link.heartbeat(by).await,
                None => link.read_index().await.map(|()| Duration::ZERO),
            };
            match timeout {
                Ok(timeout) => reply(id, timeout),
                Err(error) if binding.is_own_close(&error) => {}
                // The stream's writes may be under way, which `NotReady` would deny.
                Err(Error::NotReady(_)) => return Error::NoQuorum,
                Err(error) => return error,
            }
        }
    }
}
