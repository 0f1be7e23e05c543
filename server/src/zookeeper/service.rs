//! Serves each connection from its handshake to its end, and keeps the list of those that are open.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use super::connection::Connection;
use super::conversation::{Conversation, FLUSH_TIMEOUT};
use super::frames::Frames;
use super::handshake;
use super::op::Op;
use super::tally::Tally;
use crate::budget::Account;
use crate::share::Share;
use crate::socket::Socket;
use crate::{Context, MethodMetrics, Remote};

/// ZooKeeper's protocol, apart from any port.
pub struct ZooKeeperService {
    pub(super) context: Arc<Context>,
    /// In the order of `Op::ALL`.
    methods: Arc<[Arc<MethodMetrics>]>,
    pub(super) started: Instant,
    pub(super) registry: Mutex<Registry>,
}

/// What the four-letter words report on.
#[derive(Default)]
pub(super) struct Registry {
    last_number: u64,
    pub(super) open: BTreeMap<u64, Arc<Connection>>,
    /// The traffic of the connections that are gone.
    pub(super) closed: Tally,
}

/// Takes a connection and its watches away, however its task ends.
struct Registration<'a> {
    service: &'a ZooKeeperService,
    number: u64,
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let Some(connection) = self.service.registry.lock().open.remove(&self.number) else { return };
        let traffic = connection.retire(&self.service.context.replica);
        self.service.registry.lock().closed.add(&traffic);
    }
}

impl ZooKeeperService {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        let methods = Op::ALL.iter().map(|op| context.requests.method("zookeeper", op.name())).collect();
        Arc::new(Self { context, methods, started: Instant::now(), registry: Mutex::default() })
    }

    /// Serves one connection until it ends.
    pub async fn serve_stream(&self, stream: impl AsyncRead + AsyncWrite + Send + 'static, remote: Remote) {
        let (reader, writer) = tokio::io::split(stream);
        let account = self.context.budget.open();
        self.serve(Socket::new(reader, writer), remote, &account.0, &self.context.processors.share()).await;
    }

    pub(crate) async fn serve(
        &self,
        mut socket: Socket,
        remote: Remote,
        account: &Arc<Account>,
        share: &Share,
    ) {
        let context = &*self.context;
        let mut frames = Frames::default();
        let greeting = timeout(
            context.settings.limits.handshake,
            handshake::greet(context, &remote, &mut frames, &mut socket, share.client()),
        );
        let session = match context.stopping.run_until_cancelled(greeting).await {
            Some(Ok(Some(session))) => session,
            Some(Err(_)) => {
                return context.note_refusal(remote.address, "timeout", "its handshake took too long");
            }
            Some(Ok(None)) | None => return,
        };
        let caller = Arc::new(context.access.before_login(&remote));
        let connection = Connection::new(
            self.context.clone(),
            remote.address,
            &session,
            caller.clone(),
            self.methods.clone(),
            account.clone(),
            share.clone(),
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
                    let _ = timeout(FLUSH_TIMEOUT, sending).await;
                }
                () = &mut sending => {}
            }
        }
        socket.finish(b"", FLUSH_TIMEOUT).await;
    }

    fn register(&self, connection: &Arc<Connection>) -> Registration<'_> {
        let mut registry = self.registry.lock();
        registry.last_number += 1;
        let number = registry.last_number;
        registry.open.insert(number, connection.clone());
        Registration { service: self, number }
    }
}
