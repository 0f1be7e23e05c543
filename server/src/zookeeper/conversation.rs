//! Takes a connection's requests in order, and sends each where it is answered.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use latchd_core::{Caller, Command, Error, Failed, RequestId, Step, Write};
use latchd_replica::Link;
use smallvec::SmallVec;
use tokio::io::AsyncRead;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::connection::{Connection, Queued, Shared};
use super::frames::Frames;
use super::jute::{Malformed, Reader};
use super::op::{Code, Op};
use super::outbox::Ticket;
use super::reconfig;
use super::reply::put_outcome;
use super::request::{Decoder, Read, Request};
use crate::session::Confirmation;
use crate::share::{LARGE, weight_of_request};
use crate::{Context, schema};

/// How long the last replies get to reach a client once its connection is over.
pub(super) const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

// Past any of these, the connection is not read until it has caught up.
const QUEUED_REQUESTS: usize = 4096;
/// Few, since each may yield a megabyte that cannot be held back.
const QUEUED_READS: usize = 64;
const QUEUED_BYTES: usize = 8 << 20;
const UNSENT_BYTES: usize = 1 << 20;
const QUEUED_PINGS: usize = 64;
/// When a request has waited this long, pings are taken from among so many bytes of later ones.
const READ_AHEAD_AFTER: Duration = Duration::from_millis(50);
const READ_AHEAD_BYTES: usize = 256 << 10;

pub(super) struct Conversation<'a> {
    pub context: &'a Context,
    pub connection: &'a Arc<Connection>,
    /// `None` in read-only mode.
    pub link: Option<&'a Link>,
    pub caller: Arc<Caller>,
}

fn has_room(shared: &Shared) -> bool {
    let Queued { requests, reads, bytes } = shared.queued;
    requests < QUEUED_REQUESTS
        && reads < QUEUED_READS
        && bytes < QUEUED_BYTES
        && shared.output.outbox.unsent_bytes() < UNSENT_BYTES
}

fn is_settled(shared: &Shared) -> bool {
    shared.queued.requests == 0 && !shared.output.outbox.has_staged()
}

/// Methods that return `None` end the connection.
impl Conversation<'_> {
    /// Returns when the connection should end, having answered what it can of the requests taken.
    pub async fn hold(mut self, frames: Frames, reader: &mut (impl AsyncRead + Unpin)) {
        let Self { context, connection, link, .. } = self;
        let (pings, pinged) = mpsc::channel(QUEUED_PINGS);
        let talk = async {
            context.stopping.run_until_cancelled(self.listen(frames, reader, &pings)).await;
            let patience = if context.stopping.is_cancelled() { FLUSH_TIMEOUT } else { connection.timeout };
            let _ =
                timeout(patience, connection.until(|shared| is_settled(shared) && !shared.is_held_back()))
                    .await;
        };
        let quorum_changes = async {
            match link {
                Some(link) => link.broken().await,
                None => drop(context.replica.linked().await),
            }
        };
        tokio::select! {
            biased;
            () = talk => {}
            () = keep_lease(connection, link, pinged) => {}
            () = quorum_changes => {}
        }
    }

    async fn listen(
        &mut self,
        mut frames: Frames,
        reader: &mut (impl AsyncRead + Unpin),
        pings: &mpsc::Sender<Ticket>,
    ) -> Option<()> {
        let mut slice = self.connection.share.time_slice();
        let mut charge = self.connection.account.charge();
        loop {
            let arrived = Instant::now();
            slice.resume();
            charge.set(frames.capacity());
            while frames.has_next() {
                let is_alone = self.link.is_some_and(Link::is_congested)
                    || [Op::Sync, Op::Auth, Op::Reconfig]
                        .iter()
                        .any(|op| Some(op.code()) == frames.next_code());
                let may_go_on =
                    |shared: &Shared| if is_alone { is_settled(shared) } else { has_room(shared) };
                let ahead = match self.connection.until(may_go_on).now_or_never() {
                    Some(ahead) => ahead,
                    None => {
                        Box::pin(self.answering_pings(
                            self.connection.until(may_go_on),
                            &mut frames,
                            reader,
                            pings,
                        ))
                        .await
                    }
                }?;
                let code = frames.next_code();
                // It may have been a ping.
                let Some(frame) = frames.next().inspect_err(|error| self.complain(error)).ok()? else {
                    break;
                };
                if let Some((weight, link)) = weight_of_request(frame).zip(self.link)
                    && is_long_write(code, frame)
                    && self.context.access.admit(&self.caller).is_ok()
                {
                    let writing = self.write_large(link, frame.to_vec(), arrived, weight);
                    Box::pin(self.unless_gone(writing, &mut frames, reader, pings)).await??;
                    continue;
                }
                let (ticket, request) = decode(self.connection, &self.caller, frame, arrived)
                    .inspect_err(|error| self.complain(error))
                    .ok()?;
                let queued = Queued { requests: 1, reads: 0, bytes: frame.len() };
                match (self.screen(request), self.link) {
                    (Request::Write { steps, .. }, Some(link)) if self.needs_validation(link, &steps) => {
                        let writing = self.write_large(link, frame.to_vec(), arrived, LARGE);
                        Box::pin(self.unless_gone(writing, &mut frames, reader, pings)).await??;
                    }
                    (Request::Write { steps, ops }, Some(link)) => {
                        let write = write_of(self.connection, self.caller.clone(), steps);
                        submit(self.connection, link, write, ticket, queued, ops);
                    }
                    (Request::Read(read), _) if let weight @ LARGE.. = self.weight(&read) => {
                        Box::pin(self.unless_gone(
                            self.read_large(read, ticket, weight),
                            &mut frames,
                            reader,
                            pings,
                        ))
                        .await??;
                    }
                    (Request::Read(read), Some(link)) if ahead.requests > 0 => {
                        self.queue(link, read, ticket, queued)
                    }
                    (Request::Read(read), _) => self.read_now(&read, ticket),
                    (Request::Ping, _) => pings.send(ticket).await.ok()?,
                    // Boxed, since these are rare and their futures large.
                    (other, _) => Box::pin(self.take_alone(other, ticket, queued)).await?,
                }
                slice.share().await;
            }
            match self.link {
                Some(link) => {
                    frames.fill(reader).await?;
                    link.touch(self.connection.attachment.session);
                    if self.connection.shared.lock().confirmation.is_some_and(Confirmation::is_due) {
                        self.connection.confirmation_wanted.notify_one();
                    }
                }
                // No expiry will end this one.
                None => timeout(self.connection.timeout, frames.fill(reader)).await.ok()??,
            }
        }
    }

    /// Others' load may be what `wait` waits for, and must not cost this client its session.
    async fn answering_pings<T>(
        &self,
        wait: impl Future<Output = T>,
        frames: &mut Frames,
        reader: &mut (impl AsyncRead + Unpin),
        pings: &mpsc::Sender<Ticket>,
    ) -> T {
        let mut wait = std::pin::pin!(wait);
        match self.unless_gone(wait.as_mut(), frames, reader, pings).await {
            Some(result) => result,
            None => wait.await,
        }
    }

    /// The same, but it gives up when the client has gone. Others would wait behind large work that nobody wants.
    async fn unless_gone<T>(
        &self,
        wait: impl Future<Output = T>,
        frames: &mut Frames,
        reader: &mut (impl AsyncRead + Unpin),
        pings: &mpsc::Sender<Ticket>,
    ) -> Option<T> {
        let is_ping = |frame: &[u8]| frame.len() == 8 && frame[4..] == Op::Ping.code().to_be_bytes();
        let reading_ahead = async {
            tokio::time::sleep(READ_AHEAD_AFTER).await;
            let mut offset = 0;
            loop {
                let room = pings.reserve().await.ok()?;
                match frames.take_ahead(&mut offset, is_ping) {
                    Some(ping) => {
                        room.send(decode(self.connection, &self.caller, &ping, Instant::now()).ok()?.0)
                    }
                    None if frames.untaken() < READ_AHEAD_BYTES => {
                        frames.fill(reader).await?;
                        self.link.inspect(|link| link.touch(self.connection.attachment.session));
                    }
                    None => return std::future::pending::<Option<()>>().await,
                }
            }
        };
        tokio::select! {
            biased;
            result = wait => Some(result),
            _ = reading_ahead => None,
        }
    }

    fn weight(&self, read: &Read) -> usize {
        match read {
            // The commonest need no look at the state.
            Read::Node { op: Op::GetData | Op::Exists, .. } => 0,
            _ => self
                .context
                .replica
                .read(|view| self.connection.reading(view.state(), &self.caller).weight(read)),
        }
    }

    async fn read_large(&self, read: Read, ticket: Ticket, weight: usize) -> Option<()> {
        self.connection.until(is_settled).await?;
        let connection = self.connection.clone();
        let caller = self.caller.clone();
        self.connection
            .share
            .in_background(weight, move || connection.read_large(ticket, &read, &caller))
            .await;
        Some(())
    }

    fn needs_validation(&self, link: &Link, steps: &[Step]) -> bool {
        schema::writes_config(steps)
            && link.read(|view| schema::needs_validation(view.state(), &self.caller, steps))
    }

    /// Decodes, validates and submits a long write in the background.
    async fn write_large(&self, link: &Link, frame: Vec<u8>, arrived: Instant, weight: usize) -> Option<()> {
        let (connection, link, caller) = (self.connection.clone(), link.clone(), self.caller.clone());
        let write = move || match decode(&connection, &caller, &frame, arrived)? {
            (ticket, Request::Write { mut steps, ops }) => {
                if schema::writes_config(&steps) {
                    schema::validate(&link.read(|view| view.state().clone()), &caller, &mut steps);
                }
                let queued = Queued { requests: 1, reads: 0, bytes: frame.len() };
                submit(&connection, &link, write_of(&connection, caller, steps), ticket, queued, ops);
                Ok(None)
            }
            (ticket, Request::Read(refusal)) => Ok(Some((ticket, refusal))),
            _ => Err(Malformed),
        };
        let written = self.connection.share.in_background(weight, write).await;
        if let Some((ticket, refusal)) = written.inspect_err(|error| self.complain(error)).ok()? {
            self.connection.until(is_settled).await?;
            self.read_now(&refusal, ticket);
        }
        Some(())
    }

    /// Turns away a caller who must first log in.
    fn screen<'f>(&self, request: Request<'f>) -> Request<'f> {
        match (&request, self.context.access.admit(&self.caller)) {
            (Request::Auth { .. } | Request::Close | Request::Unsupported(_), _) | (_, Ok(())) => request,
            (_, Err(error)) => {
                self.context.note_refusal(self.connection.address, "login", &error.to_string());
                Request::Unsupported(Code::AuthRequired)
            }
        }
    }

    fn queue(&self, link: &Link, read: Read, ticket: Ticket, queued: Queued) {
        let connection = self.connection.clone();
        let caller = self.caller.clone();
        let queued = Queued { reads: 1, ..queued };
        connection.shared.lock().queued.add(queued);
        link.after_writes(move |view| connection.read(view, ticket, queued, &read, &caller));
    }

    fn read_now(&self, read: &Read, ticket: Ticket) {
        self.context
            .replica
            .read(|view| self.connection.read(view, ticket, Queued::default(), read, &self.caller));
    }

    /// The requests that wait for all before them, and that all after them wait for.
    async fn take_alone(&mut self, request: Request<'_>, ticket: Ticket, queued: Queued) -> Option<()> {
        self.connection.until(is_settled).await?;
        let (answer, goes_on) = match (request, self.link) {
            (Request::Auth { scheme, credentials }, _) if self.log_in(scheme, credentials) => {
                (Read::Done, true)
            }
            (Request::Auth { .. }, _) => (Read::Refused(Code::AuthFailed), false),
            (Request::Unsupported(code), _) => (Read::Refused(code), false),
            (Request::Sync(path), Some(link)) => {
                (link.read_index().await.ok().map(|()| Read::Synced(path.into()))?, true)
            }
            (Request::Reconfig(change), Some(link)) => {
                let changed = reconfig::apply(self.context, link, &self.caller, change).await;
                (changed.unwrap_or_else(Read::Refused), true)
            }
            (Request::Close, Some(link)) => {
                submit(
                    self.connection,
                    link,
                    self.connection.session.close().ok()?,
                    ticket,
                    queued,
                    Vec::new(),
                );
                return None;
            }
            (Request::Close, None) => (Read::Done, false),
            _ => (Read::Refused(Code::NotReadOnly), true),
        };
        self.read_now(&answer, ticket);
        goes_on.then_some(())
    }

    fn log_in(&mut self, scheme: &str, credentials: &[u8]) -> bool {
        if scheme != "digest" {
            // The connection itself proves these, or nothing does.
            return scheme == "ip"
                || self.caller.identities.iter().any(|identity| identity.scheme() == scheme);
        }
        let logged_in = self.context.access.log_in(Arc::make_mut(&mut self.caller), credentials);
        self.connection.shared.lock().output.caller = self.caller.clone();
        logged_in
            .inspect_err(|error| {
                self.context.note_refusal(self.connection.address, "login", &error.to_string())
            })
            .is_ok()
    }

    fn complain(&self, error: &impl ToString) {
        self.context.note_refusal(self.connection.address, "protocol", &error.to_string());
    }
}

fn decode<'f>(
    connection: &Connection,
    caller: &Caller,
    frame: &'f [u8],
    arrived: Instant,
) -> Result<(Ticket, Request<'f>), Malformed> {
    let mut decoder = Decoder { body: Reader(frame), session: connection.attachment.session, caller };
    let (xid, op) = decoder.header()?;
    Ok((Ticket { xid, op, arrived }, decoder.request(op)?))
}

fn write_of(connection: &Connection, caller: Arc<Caller>, steps: SmallVec<Step, 1>) -> Command {
    let by = Some(connection.attachment);
    Command::Write(Write { caller, by, request: None, answered_below: RequestId(0), steps })
}

fn submit(
    connection: &Arc<Connection>,
    link: &Link,
    command: Command,
    ticket: Ticket,
    queued: Queued,
    parts: Vec<Op>,
) {
    let connection = connection.clone();
    connection.shared.lock().queued.add(queued);
    link.submit(command, move |view, outcome| {
        match &outcome {
            // The protocol has no room for a message.
            Err(Failed { error: error @ (Error::MixedLocks(_) | Error::BadValue(_)), .. }) => {
                let why = error.to_string().replace(char::is_control, " ");
                connection.context.warn_sparingly(format_args!("refused {}: {why}", connection.address));
            }
            Ok(_) if ticket.op == Op::CloseSession => connection.set_confirmation(None),
            _ => {}
        }
        connection.reply(view, ticket, queued, |out| put_outcome(out, ticket.op, &parts, outcome));
    });
}

/// Has a quorum confirm the session, for each ping and whenever that is due. Returns when none does.
async fn keep_lease(connection: &Arc<Connection>, link: Option<&Link>, mut pinged: mpsc::Receiver<Ticket>) {
    let mut tickets = Vec::new();
    loop {
        tokio::select! {
            biased;
            _ = pinged.recv_many(&mut tickets, QUEUED_PINGS) => {}
            () = connection.confirmation_wanted.notified() => {}
        }
        let confirmation = connection
            .shared
            .lock()
            .confirmation
            .filter(|confirmation| !tickets.is_empty() || confirmation.is_due());
        if let Some((confirmation, link)) = confirmation.zip(link) {
            match confirmation.renew(link, connection.attachment).await {
                Ok(confirmation) => connection.set_confirmation(Some(confirmation)),
                Err(error) if connection.session.is_own_close(&error) => connection.set_confirmation(None),
                Err(_) => return,
            }
        }
        tickets.drain(..).for_each(|ticket| connection.answer_ping(ticket));
    }
}

/// Whether a large frame is more than a value to copy: a multi, or an instance, whose JSON is decoded for the log.
fn is_long_write(code: Option<i32>, frame: &[u8]) -> bool {
    const PATH_AT: usize = 12;
    let is_any = |ops: &[Op]| ops.iter().any(|op| code == Some(op.code()));
    is_any(&[Op::Multi])
        || (is_any(&[Op::Create, Op::Create2, Op::CreateContainer, Op::CreateTtl, Op::SetData])
            && frame[PATH_AT..].starts_with(latchd_recipes::registry::root().as_str().as_bytes()))
}
