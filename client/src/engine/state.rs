//! The session, its deadline and its calls. No I/O happens here.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use latchd_proto::v1::{Calls, CloseRequest, HeartbeatRequest, Reply, SessionInfo};
use latchd_proto::{MAX_REQUEST_BYTES, Method};
use tokio::sync::oneshot;

use super::call::{Call, Listener, Repeat};
use super::clock::Moment;
use super::table::{MAX_CALL_BYTES, Table};
use crate::error::{Error, ErrorKind, Outcome, Result};

const MAX_BACKLOG: usize = 1 << 20;

type Answer = oneshot::Receiver<Result<Bytes>>;

struct Session {
    id: u64,
    key: String,
    timeout: Duration,
    valid_until: Moment,
}

/// The one stream that may speak for the session.
struct Stream {
    number: u64,
    /// Set once the member has accepted it.
    server: Option<String>,
    heartbeat: Option<HeartbeatRequest>,
    writer: Option<Waker>,
    /// Dropping it tells the driver to leave.
    _wanted: oneshot::Sender<()>,
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.writer.take().into_iter().for_each(Waker::wake);
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Open,
    Closing,
    Closed,
}

#[derive(Default)]
pub struct State {
    table: Table,
    session: Option<Session>,
    /// Holds with lower ids went with earlier sessions.
    session_starts_at: u64,
    stream: Option<Stream>,
    streams_begun: u64,
    phase: Phase,
}

/// What the driver needs to open a stream.
pub struct Opening {
    pub number: u64,
    pub resume_key: String,
    pub unwanted: oneshot::Receiver<()>,
}

impl State {
    pub fn session_id(&self) -> Option<u64> {
        self.session.as_ref().map(|session| session.id)
    }

    pub fn session_timeout(&self) -> Option<Duration> {
        self.session.as_ref().map(|session| session.timeout)
    }

    pub fn valid_for(&self) -> Option<Duration> {
        self.session.as_ref().map(|session| session.valid_until.remaining())
    }

    pub fn server(&self) -> Option<&str> {
        self.stream.as_ref()?.server.as_deref()
    }

    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed || (self.phase == Phase::Closing && self.session.is_none())
    }

    /// Queues a call and gives its id, or fails it at once and gives none.
    pub fn submit(&mut self, call: Call) -> Option<u64> {
        let size = call.request.len();
        let refusal = if self.phase != Phase::Open {
            Error::closed()
        } else if size > MAX_CALL_BYTES {
            let limits = format!("{} MiB a request and 1 MiB a value", MAX_REQUEST_BYTES >> 20);
            Error::rejected(
                ErrorKind::TooLarge,
                format!("a request of {size} bytes is too large: the limits are {limits}"),
            )
        } else if self.table.backlog() >= MAX_BACKLOG {
            let message = format!("{MAX_BACKLOG} calls are waiting already: await some before sending more");
            Error::new(ErrorKind::Limit, Outcome::NotApplied, message)
        } else {
            return Some(self.enqueue(call));
        };
        call.fail(refusal);
        None
    }

    /// Gives up a hold, and tells the server if it may know of it.
    pub fn release(&mut self, hold: u64, request: &impl Method) -> Option<Answer> {
        self.table.remove(hold);
        self.wake_writer();
        let is_known =
            self.phase == Phase::Open && hold >= self.session_starts_at && self.table.was_sent(hold);
        is_known.then(|| self.enqueue_own(request))
    }

    pub fn unsubscribe(&mut self, id: u64) {
        self.table.unsubscribe(id);
        self.wake_writer();
    }

    /// Holders hear of their loss before the server is told.
    pub fn begin_closing(&mut self) -> Option<Answer> {
        if self.phase != Phase::Open {
            return None;
        }
        self.phase = Phase::Closing;
        self.table.fail(&Error::closed(), |call, _| !matches!(call.listener, Listener::Unary { .. }));
        if self.session.is_none() {
            self.finish_closing();
            return None;
        }
        Some(self.enqueue_own(&CloseRequest {}))
    }

    pub fn finish_closing(&mut self) {
        self.phase = Phase::Closed;
        self.session = None;
        self.stream = None;
        self.table.fail(&Error::closed(), |_, _| true);
    }

    pub fn expire_if_due(&mut self) {
        if self.valid_for() == Some(Duration::ZERO) {
            let message = "the session expired: no member confirmed it in time";
            self.end_session(&Error::rejected(ErrorKind::SessionExpired, message));
        }
    }

    /// Forgetting the key is what keeps the session from ever being resumed.
    fn end_session(&mut self, error: &Error) {
        self.session = None;
        self.stream = None;
        self.session_starts_at = self.table.next_id();
        self.table.fail(error, |call, _| !call.is_repeatable());
    }

    /// No member has served for too long. Only subscriptions wait on.
    pub fn give_up(&mut self, error: &Error) {
        self.table.fail(error, |call, _| !matches!(call.listener, Listener::Subscription(_)));
    }

    pub fn begin_stream(&mut self) -> Result<Opening> {
        if self.is_closed() {
            return Err(Error::closed());
        }
        self.streams_begun += 1;
        let number = self.streams_begun;
        let (wanted, unwanted) = oneshot::channel();
        self.stream = Some(Stream { number, server: None, heartbeat: None, writer: None, _wanted: wanted });
        let resume_key = self.session.as_ref().map(|session| session.key.clone()).unwrap_or_default();
        Ok(Opening { number, resume_key, unwanted })
    }

    /// The member has answered the first message, which was sent at `asked`.
    pub fn attach(&mut self, server: &str, info: Option<SessionInfo>, asked: Moment) -> Result<()> {
        self.stream()?.server = Some(server.to_owned());
        self.session = info.map(|info| {
            let valid_for = Duration::from_millis(info.validity.unwrap_or_default().valid_for_ms.into());
            let timeout = Duration::from_millis(info.timeout_ms.into());
            Session { id: info.id, key: info.key, timeout, valid_until: asked + valid_for }
        });
        self.table.rewind();
        self.wake_writer();
        Ok(())
    }

    /// The stream is over, because of `error`.
    pub fn detach(&mut self, error: &Error) {
        self.stream = None;
        if self.session.is_none() {
            // With no session to recognise it, a second copy of a write would apply again.
            self.table.fail(error, |call, was_sent| was_sent && !call.is_repeatable());
        } else if error.kind() == ErrorKind::SessionExpired {
            self.end_session(error);
        }
        for call in self.table.open_calls() {
            if let Listener::Hold(hold) = &call.listener {
                hold.suspend();
            }
        }
    }

    pub fn send_heartbeat(&mut self, id: u64) -> Result<()> {
        self.stream()?.heartbeat = Some(HeartbeatRequest { id });
        self.wake_writer();
        Ok(())
    }

    pub fn renew(&mut self, valid_until: Moment) {
        if let Some(session) = &mut self.session {
            session.valid_until = session.valid_until.max(valid_until);
        }
    }

    pub fn receive(&mut self, replies: Vec<Reply>) -> Result<()> {
        self.stream()?;
        let mut expiry = None;
        for reply in replies {
            if let Some(failure) = reply.failure.clone() {
                let error = Error::from(failure);
                expiry = expiry.or((error.kind() == ErrorKind::SessionExpired).then_some(error));
            }
            self.table.receive(reply);
        }
        // Under the same lock, so that a caller who tries again is already in the next session.
        if let Some(error) = expiry {
            self.end_session(&error);
        }
        self.wake_writer();
        Ok(())
    }

    /// The next message of stream `number`, which ends once another has taken its place.
    pub fn poll_message(&mut self, number: u64, context: &Context<'_>) -> Poll<Option<Calls>> {
        let Some(stream) = self.stream.as_mut().filter(|stream| stream.number == number) else {
            return Poll::Ready(None);
        };
        if stream.server.is_some() && (self.table.has_unsent() || stream.heartbeat.is_some()) {
            return Poll::Ready(Some(Calls {
                heartbeat: stream.heartbeat.take(),
                ..self.table.next_batch()
            }));
        }
        stream.writer = Some(context.waker().clone());
        Poll::Pending
    }

    fn stream(&mut self) -> Result<&mut Stream> {
        self.stream.as_mut().ok_or_else(|| Error::connection_lost("the session ended"))
    }

    fn enqueue(&mut self, call: Call) -> u64 {
        let id = self.table.insert(call);
        self.wake_writer();
        id
    }

    /// For the engine's own calls, which no limit may refuse.
    fn enqueue_own(&mut self, request: &impl Method) -> Answer {
        let (answer, answered) = oneshot::channel();
        self.enqueue(Call::new(request, Listener::Unary { answer, repeat: Repeat::InSession }));
        answered
    }

    fn wake_writer(&mut self) {
        if let Some(stream) = &mut self.stream
            && (self.table.has_unsent() || stream.heartbeat.is_some())
            && let Some(writer) = stream.writer.take()
        {
            writer.wake();
        }
    }
}
