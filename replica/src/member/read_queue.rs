//! The reads and heartbeats that wait for the next ReadIndex round.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use latchd_core::SessionId;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::sleep;

use crate::config::MemberId;
use crate::peer::Round;

const GATHER_TOUCHES: Duration = Duration::from_millis(100);

type Waiters = Vec<oneshot::Sender<Arc<Round>>>;

#[derive(Default)]
pub(crate) struct NextRound {
    pub heard: HashSet<SessionId>,
    pub waiters: Waiters,
}

#[derive(Default)]
pub(crate) struct Rounds {
    /// Those that a quorum has confirmed, with who waits for each.
    pub confirmed: Mutex<Vec<(Round, Waiters)>>,
    pub has_confirmed: Notify,
    pub next: Mutex<NextRound>,
    pub wanted: Notify,
    /// The same, for the serving threads to pass on.
    pub gathered: Notify,
    touched: Notify,
    /// The term and the leader of the last round that succeeded.
    pub confirmed_leader: watch::Sender<Option<(u64, MemberId)>>,
}

impl Rounds {
    pub fn touch(&self, session: SessionId) {
        let heard = &mut self.next.lock().heard;
        if heard.insert(session) && heard.len() == 1 {
            self.touched.notify_one();
        }
    }

    /// Resolves when it is time for a round to carry signs of life to the leader.
    pub async fn touches_gathered(&self) {
        self.touched.notified().await;
        sleep(GATHER_TOUCHES).await;
    }
}
