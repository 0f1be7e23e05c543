//! What a connection's task shares with the apply loop.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use latchd_core::{Attachment, Caller, State};
use latchd_replica::{Inbox, Replica, StateView, Watcher};
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use super::handshake::Session;
use super::op::Code;
use super::outbox::{Outbox, Ticket};
use super::output::Output;
use super::read::Reading;
use super::request::Read;
use super::tally::Tally;
use super::watches::ConnectionWatches;
use crate::budget::{Account, Charge};
use crate::session::{Binding, Confirmation};
use crate::share::{LARGE, Share};
use crate::{Context, MethodMetrics};

const KEPT_BUFFER: usize = 128 << 10;
/// How many events are gathered for one write, and how many watches are restored in one view.
const SLICE: usize = 256;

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
    pub share: Share,
    read_only: bool,
    methods: Arc<[Arc<MethodMetrics>]>,
    pub context: Arc<Context>,
    /// Someone needs the confirmation to be renewed.
    pub confirmation_wanted: Notify,
    /// Its `wake` also says that there are replies to send.
    inbox: Arc<Inbox>,
    has_changed: Notify,
}

pub(super) struct Shared {
    pub output: Output,
    pub queued: Queued,
    /// `None` in read-only mode, and once the session is being closed.
    pub confirmation: Option<Confirmation>,
    awaited: bool,
    charge: Charge,
}

impl Shared {
    /// Whether a reply waits for the confirmation to be renewed.
    pub fn is_held_back(&self) -> bool {
        self.output.outbox.has_reply
            && self.confirmation.is_some_and(|confirmation| !confirmation.allows_replies())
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
        share: Share,
    ) -> Arc<Self> {
        let charge = account.charge();
        let subscriber = context.replica.subscriber();
        let inbox = subscriber.inbox.clone();
        let output = Output::new(ConnectionWatches::new(subscriber, charge.watch_limit()), caller);
        Arc::new(Self {
            address,
            attachment: session.attachment,
            session: Binding::default(),
            timeout: session.timeout,
            established: SystemTime::now(),
            shared: Mutex::new(Shared {
                output,
                charge,
                confirmation: session.confirmation,
                queued: Queued::default(),
                awaited: false,
            }),
            account,
            read_only: session.link.is_none(),
            methods,
            context,
            confirmation_wanted: Notify::new(),
            inbox,
            share,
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
        let was_empty = shared.output.outbox.bytes.is_empty();
        change(&mut shared);
        let Output { outbox, watches, .. } = &shared.output;
        let held = outbox.bytes.capacity().max(outbox.unsent_bytes()) + watches.bytes + shared.queued.bytes;
        if !shared.charge.set(held) {
            shared.output.outbox.discard();
        }
        let has_output = shared.output.outbox.ended || (was_empty && !shared.output.outbox.bytes.is_empty());
        let awaited = std::mem::take(&mut shared.awaited);
        drop(shared);
        if has_output {
            self.inbox.wake.notify_one();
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
                if shared.output.outbox.ended || holds(&shared) {
                    return (!shared.output.outbox.ended).then_some(shared.queued);
                }
                shared.awaited = true;
            }
            self.has_changed.notified().await;
        }
    }

    pub fn set_confirmation(&self, confirmation: Option<Confirmation>) {
        self.update(|shared| shared.confirmation = confirmation);
        self.inbox.wake.notify_one();
    }

    pub fn end(&self) {
        self.update(|shared| shared.output.outbox.ended = true);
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
            let zxid = view.state().zxid();
            self.record(
                ticket,
                shared.output.in_order(zxid, |output| output.outbox.reply(ticket, zxid, body)),
            );
        });
    }

    /// It waits for no other reply and no event.
    pub fn answer_ping(&self, ticket: Ticket) {
        self.update(|Shared { output, .. }| {
            self.record(ticket, output.outbox.reply(ticket, output.sent_up_to(), |_| Ok(())))
        });
    }

    fn record(&self, ticket: Ticket, took: Duration) {
        self.methods[ticket.op as usize].record(took);
    }

    pub fn reading<'a>(&self, state: &'a State, caller: &'a Caller) -> Reading<'a> {
        Reading { state, caller, session: (!self.read_only).then_some(self.attachment.session) }
    }

    pub fn read(&self, view: &StateView<'_>, ticket: Ticket, queued: Queued, read: &Read, caller: &Caller) {
        let reading = self.reading(view.state(), caller);
        let zxid = view.state().zxid();
        self.update(|shared| {
            shared.queued.subtract(queued);
            // A watch that was set now would never be removed.
            if shared.output.outbox.ended {
                return;
            }
            shared.output.in_order(zxid, |Output { outbox, watches, .. }| {
                let watched = match read {
                    Read::SetWatches(old) => {
                        watches.restore(view, caller, (old.since, &old.entries()), outbox)
                    }
                    _ => reading.watch(view, read, watches),
                };
                self.record(
                    ticket,
                    outbox.reply(ticket, zxid, |out| watched.and_then(|()| reading.answer(read, out))),
                );
            });
        });
    }

    /// `read`, for a background thread, which holds the state only for moments. No other request may be under way.
    pub fn read_large(&self, ticket: Ticket, read: &Read, caller: &Caller) {
        let mut watched = Ok(());
        let mut change_watches = |view: &StateView<'_>, change: &dyn Fn(&mut Output) -> Result<(), Code>| {
            self.update(|Shared { output, .. }| {
                if !output.outbox.ended {
                    watched = watched.and_then(|()| output.in_order(view.state().zxid(), change));
                }
            });
        };
        if let Read::SetWatches(old) = read {
            for slice in old.entries().chunks(SLICE) {
                self.context.replica.read(|view| {
                    change_watches(view, &|output| {
                        output.watches.restore(view, caller, (old.since, slice), &mut output.outbox)
                    });
                });
            }
        }
        let state = self.context.replica.read(|view| {
            change_watches(view, &|output| {
                output.reserved = Some(view.state().zxid());
                self.reading(view.state(), caller).watch(view, read, &mut output.watches)
            });
            view.state().clone()
        });
        let mut reply = Outbox::default();
        reply.reply(ticket, state.zxid(), |out| {
            watched.and_then(|()| self.reading(&state, caller).answer(read, out))
        });
        self.update(|Shared { output, .. }| {
            output.reserved = None;
            self.record(ticket, output.outbox.adopt(reply, ticket, state.zxid()));
        });
        self.inbox.wake.notify_one();
    }

    /// Sends all that has gathered in one write, again and again, until the connection has ended.
    pub async fn send_to(&self, writer: &mut (impl AsyncWrite + Unpin)) {
        let mut sending = Vec::new();
        let mut slice = self.share.time_slice();
        let mut charge = self.account.charge();
        loop {
            let mut ended = false;
            let mut has_more = false;
            self.update(|shared| {
                has_more = shared.output.send_events(SLICE) && !shared.is_held_back();
                if shared.is_held_back() {
                    self.confirmation_wanted.notify_one();
                } else {
                    std::mem::swap(&mut sending, &mut shared.output.outbox.bytes);
                    shared.output.outbox.has_reply = false;
                }
                ended = shared.output.outbox.ended;
            });
            charge.set(sending.capacity());
            let idle = sending.is_empty();
            if !idle && (writer.write_all(&sending).await.is_err() || writer.flush().await.is_err()) || ended
            {
                return;
            }
            sending.clear();
            sending.shrink_to(KEPT_BUFFER);
            if has_more {
                slice.yield_now().await;
            } else if idle {
                self.inbox.wake.notified().await;
            }
        }
    }

    /// Removes every watch, and gives the traffic to count for the server.
    pub fn retire(&self, replica: &Replica) -> Tally {
        let mut shared = self.shared.lock();
        shared.output.outbox.ended = true;
        let count = shared.output.watches.len();
        let remove_watches = shared.output.watches.retire();
        let traffic = shared.output.outbox.for_server;
        drop(shared);
        self.session.topic().inspect(|topic| replica.unwatch(topic, self));
        if count > LARGE {
            self.context.settings.replica.host.spawn_blocking(Box::new(remove_watches));
        } else {
            remove_watches();
        }
        traffic
    }
}

impl Watcher for Connection {
    fn changed(self: Arc<Self>, view: &StateView<'_>) {
        if self.session.check(view.state()).is_err() {
            self.end();
        }
    }
}
