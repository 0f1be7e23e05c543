//! What one member's server asks another's, about state that is not replicated. This crate only carries it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::config::MemberId;
use crate::peer::{Connection, Peers, Request, Response};

/// Past this, a question is declined.
const MOST_WAITING: usize = 256;

/// Dropping it declines to answer.
pub struct Question {
    pub body: Bytes,
    pub answer: oneshot::Sender<Bytes>,
}

#[derive(Default)]
pub(crate) struct Questions {
    server: Mutex<Option<mpsc::Sender<Question>>>,
    /// Apart from those of consensus, which a long or late answer must not delay or close.
    connections: Mutex<BTreeMap<MemberId, Arc<Connection>>>,
}

impl Questions {
    pub fn listen(&self) -> mpsc::Receiver<Question> {
        let (sender, receiver) = mpsc::channel(MOST_WAITING);
        *self.server.lock() = Some(sender);
        receiver
    }

    /// Has this member's server answer.
    pub async fn answer(&self, body: Bytes) -> Option<Bytes> {
        let (answer, answered) = oneshot::channel();
        self.server.lock().as_ref()?.try_send(Question { body, answer }).ok()?;
        answered.await.ok()
    }

    pub async fn ask(&self, peers: &Peers, id: MemberId, body: Bytes, patience: Duration) -> Option<Bytes> {
        if id == peers.config.id {
            return timeout(patience, self.answer(body)).await.ok()?;
        }
        let open = self.connections.lock().get(&id).filter(|open| !open.is_closed()).cloned();
        let connection = match open {
            Some(connection) => connection,
            None => {
                let dialled = Arc::new(timeout(patience, peers.dial(id)).await.ok()?.ok()?);
                let mut connections = self.connections.lock();
                connections.retain(|_, connection| !connection.is_closed());
                connections.insert(id, dialled.clone());
                dialled
            }
        };
        match connection.call(Request::Question(body), patience).await {
            Ok(Response::Answer(answer)) => Some(answer),
            _ => None,
        }
    }
}
