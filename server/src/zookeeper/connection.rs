//! What a connection's task shares with the apply loop.
//!
//! Replies and events go into one buffer, while the tree is held still. That alone gives ZooKeeper's
//! order: a client hears of a change before any reply that shows it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use latchd_core::{Attachment, Caller, Event};
use latchd_replica::{Replica, StateView, Watcher};
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use super::handshake::Session;
use super::op::Code;
use super::outbox::{Outbox, Ticket};
use super::read::Reading;
use super::request::Read;
use super::tally::Tally;
use super::watches::{ConnectionWatches, Watching};
use crate::budget::{Account, Charge};
use crate::session::{Binding, Lease};
use crate::{Context, MethodMetrics};

const KEPT_BUFFER: usize = 128 << 10;

pub(super) struct Connection {
    pub address: SocketAddr,
    pub attachment: Attachment,
    /// Never bound in read-only mode.
    pub session: Binding,
    pub timeout: Duration,
    pub established: SystemTime,
    /// Locked after the state, and before the watch table.
    pub shared: Mutex<Shared>,
    pub account: Arc<Account>,
    read_only: bool,
    methods: Arc<[Arc<MethodMetrics>]>,
    pub context: Arc<Context>,
    /// Someone needs the lease to be renewed.
    pub lease_wanted: Notify,
    has_output: Notify,
    has_changed: Notify,
}

#[derive(Default)]
pub(super) struct Shared {
    pub outbox: Outbox,
    pub watches: ConnectionWatches,
    /// Whose permissions decide which events are sent.
    pub caller: Arc<Caller>,
    pub queued: Queued,
    /// `None` in read-only mode, and once the session is being closed.
    pub lease: Option<Lease>,
    awaited: bool,
    charge: Charge,
}

impl Shared {
    /// Whether a reply waits for the lease to be renewed.
    pub fn is_held_back(&self) -> bool {
        self.outbox.has_reply && self.lease.is_some_and(|lease| !lease.allows_replies())
    }
}

/// Requests that wait in the replica behind earlier writes.
#[derive(Clone, Copy, Default)]
pub(super) struct Queued {
    pub requests: usize,
    pub reads: usize,
    pub bytes: usize,
}

impl Queued {
    pub fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.reads += other.reads;
        self.bytes += other.bytes;
    }

    fn subtract(&mut self, other: Self) {
        self.requests -= other.requests;
        self.reads -= other.reads;
        self.bytes -= other.bytes;
    }
}

impl Connection {
    pub fn new(
        context: Arc<Context>,
        address: SocketAddr,
        session: &Session,
        caller: Arc<Caller>,
        methods: Arc<[Arc<MethodMetrics>]>,
        account: Arc<Account>,
    ) -> Arc<Self> {
        let charge = account.charge();
        let watches = ConnectionWatches::up_to(charge.watch_limit());
        Arc::new(Self {
            address,
            attachment: session.attachment,
            session: Binding::default(),
            timeout: session.timeout,
            established: SystemTime::now(),
            shared: Mutex::new(Shared { caller, watches, charge, lease: session.lease, ..Shared::default() }),
            account,
            read_only: session.link.is_none(),
            methods,
            context,
            lease_wanted: Notify::new(),
            has_output: Notify::new(),
            has_changed: Notify::new(),
        })
    }

    /// From now on the connection ends when its session does, or moves to another connection.
    pub fn follow_session(self: &Arc<Self>, view: &StateView<'_>) {
        if !self.read_only && self.session.bind(view, self.attachment, self.clone()).is_err() {
            self.end();
        }
    }

    /// Changes the shared state, and wakes whichever half of the task then has work.
    pub fn update(&self, change: impl FnOnce(&mut Shared)) {
        let mut shared = self.shared.lock();
        let was_empty = shared.outbox.bytes.is_empty();
        change(&mut shared);
        let held = shared.outbox.bytes.capacity() + shared.watches.bytes + shared.queued.bytes;
        if !shared.charge.set(held) {
            shared.outbox.bytes = Vec::new();
            shared.outbox.ended = true;
        }
        let has_output = shared.outbox.ended || (was_empty && !shared.outbox.bytes.is_empty());
        let awaited = std::mem::take(&mut shared.awaited);
        drop(shared);
        if has_output {
            self.has_output.notify_one();
        }
        if awaited {
            self.has_changed.notify_one();
        }
    }

    /// Waits for a condition. `None` means that the connection ended first.
    pub async fn until(&self, holds: impl Fn(&Shared) -> bool) -> Option<Queued> {
        loop {
            {
                let mut shared = self.shared.lock();
                if shared.outbox.ended || holds(&shared) {
                    return (!shared.outbox.ended).then_some(shared.queued);
                }
                shared.awaited = true;
            }
            self.has_changed.notified().await;
        }
    }

    pub fn set_lease(&self, lease: Option<Lease>) {
        self.update(|shared| shared.lease = lease);
        self.has_output.notify_one();
    }

    pub fn end(&self) {
        self.update(|shared| shared.outbox.ended = true);
    }

    /// `queued` is what the request was counted as while it waited.
    pub fn reply(
        &self,
        view: &StateView<'_>,
        ticket: Ticket,
        queued: Queued,
        body: impl FnOnce(&mut Vec<u8>) -> Result<(), Code>,
    ) {
        self.update(|shared| {
            shared.queued.subtract(queued);
            self.methods[ticket.op as usize].record(shared.outbox.reply(ticket, view.state().zxid(), body));
        });
    }

    pub fn read(
        self: &Arc<Self>,
        view: &StateView<'_>,
        ticket: Ticket,
        queued: Queued,
        read: &Read,
        caller: &Caller,
    ) {
        self.update(|Shared { outbox, watches, queued: all_queued, .. }| {
            all_queued.subtract(queued);
            // A watch that was set now would never be removed.
            if outbox.ended {
                return;
            }
            let session = (!self.read_only).then_some(self.attachment.session);
            let mut reading =
                Reading { watching: Watching { watches, view, watcher: self }, caller, session };
            let tree = reading.tree();
            let restored = match read {
                Read::SetWatches(watched) => reading.watching.restore(watched, tree, outbox),
                _ => Ok(()),
            };
            let took = outbox
                .reply(ticket, view.state().zxid(), |out| restored.and_then(|()| reading.answer(read, out)));
            self.methods[ticket.op as usize].record(took);
        });
    }

    /// Sends all that has gathered in one write, again and again, until the connection has ended.
    pub async fn send_to(&self, writer: &mut (impl AsyncWrite + Unpin)) {
        let mut sending = Vec::new();
        let mut charge = self.account.charge();
        loop {
            let mut ended = false;
            self.update(|shared| {
                if shared.is_held_back() {
                    self.lease_wanted.notify_one();
                } else {
                    std::mem::swap(&mut sending, &mut shared.outbox.bytes);
                    shared.outbox.has_reply = false;
                }
                ended = shared.outbox.ended;
            });
            charge.set(sending.capacity());
            let idle = sending.is_empty();
            if !idle && (writer.write_all(&sending).await.is_err() || writer.flush().await.is_err()) || ended
            {
                return;
            }
            sending.clear();
            sending.shrink_to(KEPT_BUFFER);
            if idle {
                self.has_output.notified().await;
            }
        }
    }

    /// Removes every watch, and gives the traffic to count for the server.
    pub fn retire(&self, replica: &Replica) -> Tally {
        let mut shared = self.shared.lock();
        shared.outbox.ended = true;
        let watches = std::mem::take(&mut shared.watches);
        let traffic = shared.outbox.for_server;
        drop(shared);
        watches.topics().chain(self.session.topic()).for_each(|topic| replica.unwatch(&topic, self));
        traffic
    }
}

impl Watcher for Connection {
    fn changed(self: Arc<Self>, view: &StateView<'_>, events: &[&Event]) {
        let detached = self.session.check(view.state()).is_err();
        self.update(|Shared { outbox, watches, caller, .. }| {
            outbox.ended |= detached;
            let mut watching = Watching { watches, view, watcher: &self };
            events.iter().for_each(|event| watching.fire(event, caller, outbox));
        });
    }
}
