//! Leadership in turns.

use std::ops::ControlFlow;

use crate::engine::{RETRY_PAUSE, is_passing};
use crate::{Client, ErrorKind, Leadership, Result};

impl Client {
    /// Stands as `id`, runs `term` whenever it leads, and then stands again at the back, until a term
    /// gives `Break`. A term is dropped at once when the leadership is lost.
    ///
    /// It shares a path with Curator's LeaderSelector. [`Client::latch`] on that path tells who leads.
    pub async fn lead_in_turns<T>(
        &self,
        path: &str,
        id: &str,
        mut term: impl AsyncFnMut(&Leadership) -> ControlFlow<T>,
    ) -> Result<T> {
        loop {
            let leadership = self.next_turn(path, id).await?;
            tokio::select! {
                biased;
                _ = leadership.lost() => {}
                ended = term(&leadership) => if let ControlFlow::Break(result) = ended {
                    return Ok(result);
                },
            }
        }
    }

    /// Waits for one term of [`lead_in_turns`](Self::lead_in_turns), through outages and expired sessions.
    pub async fn next_turn(&self, path: &str, id: &str) -> Result<Leadership> {
        let candidacy = self.lock(path).label(id);
        loop {
            match candidacy.acquire().await {
                Err(error) if is_passing(&error) || error.kind() == ErrorKind::Lost => {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                result => return result,
            }
        }
    }
}
