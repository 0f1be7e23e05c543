//! ZooKeeper's client protocol: a codec, and a mapping onto the tree.

mod connection;
mod conversation;
mod frames;
mod handshake;
pub mod jute;
mod lease;
mod members;
mod op;
mod outbox;
mod read;
mod reconfig;
mod reply;
mod request;
mod stream;
mod tally;
mod watches;
mod words;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use connection::Connection;
use conversation::Conversation;
use frames::Frames;
pub(crate) use members::publish_members;
use op::Op;
use parking_lot::Mutex;
pub use stream::decode_stream;
use tally::Tally;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use crate::budget::Account;
use crate::listener::Socket;
use crate::{Context, MethodMetrics, Peer};

/// How long the last replies get to reach a client once its connection is over.
const FAREWELL: Duration = Duration::from_secs(2);

/// ZooKeeper's protocol, apart from any port.
pub struct ZooKeeperDoor {
    context: Arc<Context>,
    /// In the order of `Op::ALL`.
    methods: Arc<[Arc<MethodMetrics>]>,
    started: Instant,
    registry: Mutex<Registry>,
}

/// What the four-letter words report on.
#[derive(Default)]
struct Registry {
    last_number: u64,
    open: BTreeMap<u64, Arc<Connection>>,
    /// The traffic of the connections that are gone.
    closed: Tally,
}

/// Takes a connection and its watches away, however its task ends.
struct Registration<'a> {
    door: &'a ZooKeeperDoor,
    number: u64,
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let Some(connection) = self.door.registry.lock().open.remove(&self.number) else { return };
        let traffic = connection.retire(&self.door.context.replica);
        self.door.registry.lock().closed.add(&traffic);
    }
}

impl ZooKeeperDoor {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        let methods = Op::ALL.iter().map(|op| context.requests.method("zookeeper", op.name())).collect();
        Arc::new(Self { context, methods, started: Instant::now(), registry: Mutex::default() })
    }

    /// Serves one connection until it ends.
    pub async fn serve_stream(&self, stream: impl AsyncRead + AsyncWrite + Send + 'static, peer: Peer) {
        let ((reader, writer), account) = (tokio::io::split(stream), self.context.budget.open());
        self.serve(Socket::new(reader, writer), peer, &account.0).await;
    }

    pub(crate) async fn serve(&self, mut socket: Socket, peer: Peer, account: &Arc<Account>) {
        let context = &*self.context;
        let mut frames = Frames::default();
        let greeting = timeout(
            context.settings.limits.handshake,
            handshake::greet(context, &peer, &mut frames, &mut socket),
        );
        let session = match context.stopping.run_until_cancelled(greeting).await {
            Some(Ok(Some(session))) => session,
            Some(Err(_)) => {
                return context.note_refusal(peer.address, "timeout", "its handshake took too long");
            }
            Some(Ok(None)) | None => return,
        };
        let caller = Arc::new(context.access.before_login(&peer));
        let connection = Connection::new(
            self.context.clone(),
            peer.address,
            &session,
            caller.clone(),
            self.methods.clone(),
            account.clone(),
        );
        let _registration = self.register(&connection);
        context.replica.read(|view| connection.follow_session(view));
        {
            let conversation =
                Conversation { context, connection: &connection, link: session.link.as_ref(), caller };
            let mut sending = std::pin::pin!(connection.send_to(&mut socket.writer));
            tokio::select! {
                // Reading comes first, so that all that it answers at once leaves in one write.
                biased;
                () = conversation.hold(frames, &mut socket.reader) => {
                    connection.end();
                    let _ = timeout(FAREWELL, sending).await;
                }
                () = &mut sending => {}
            }
        }
        socket.finish(b"", FAREWELL).await;
    }

    fn register(&self, connection: &Arc<Connection>) -> Registration<'_> {
        let mut registry = self.registry.lock();
        registry.last_number += 1;
        let number = registry.last_number;
        registry.open.insert(number, connection.clone());
        Registration { door: self, number }
    }
}
