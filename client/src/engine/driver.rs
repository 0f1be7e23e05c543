//! The task that keeps a stream to some member: it connects, reads replies and sends heartbeats.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use latchd_proto::v1::session_client::SessionClient;
use latchd_proto::v1::{Calls, Replies, SessionRequest};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::clock::Moment;
use super::servers::{Servers, request};
use super::shared::Shared;
use super::transport::Inbound;
use crate::error::{Error, ErrorKind, Result};

const MAX_REPLY_BYTES: usize = 64 << 20;
/// A heartbeat goes after a quarter of the timeout and is overdue a quarter later, which leaves
/// nearly half of it for finding another member.
const HEARTBEATS_PER_TIMEOUT: u32 = 4;
const MAX_FIRST_ATTEMPT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_millis(500);

struct Link {
    address: String,
    replies: Inbound,
    unwanted: oneshot::Receiver<()>,
    heartbeat_period: Duration,
    /// When the first message was sent, which counts as a heartbeat.
    opened: Moment,
}

struct Driver {
    shared: Arc<Shared>,
    servers: Servers,
}

/// Connects, and leaves a task that stays connected until the client is closed.
pub async fn start(shared: Arc<Shared>) -> Result<()> {
    let mut driver = Driver { servers: Servers::new(shared.settings.clone()), shared };
    match driver.connect(Instant::now() + driver.shared.settings.connect_timeout).await {
        Ok(link) => drop(tokio::spawn(driver.run(link))),
        Err(error) if error.kind() == ErrorKind::Unavailable && driver.shared.settings.allows_offline => {
            drop(tokio::spawn(async move {
                if let Some(link) = driver.reconnect().await {
                    driver.run(link).await;
                }
            }));
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

impl Driver {
    async fn run(mut self, mut link: Link) {
        let mut pause = Duration::ZERO;
        loop {
            let since = Instant::now();
            let Err(error) = self.serve(&mut link).await;
            self.shared.state().detach(&error);
            if self.shared.state().is_closed() {
                return;
            }
            tracing::debug!(server = link.address, %error, "left a latchd member");
            drop(link);
            // A member that accepts streams only to fail them must not make this loop spin.
            pause = if since.elapsed() < MAX_PAUSE { back_off(pause).await } else { Duration::ZERO };
            let Some(next) = self.reconnect().await else { return };
            link = next;
        }
    }

    async fn reconnect(&mut self) -> Option<Link> {
        loop {
            let error = match self.connect(Instant::now() + self.shared.settings.connect_timeout).await {
                Ok(link) => return Some(link),
                Err(error) if error.kind() == ErrorKind::Closed => return None,
                Err(error) => error,
            };
            tracing::warn!(%error, "no latchd member serves this client");
            if self.shared.state().session_id().is_none() {
                self.shared.state().give_up(&error);
            }
            back_off(FIRST_PAUSE * 10).await;
        }
    }

    /// Goes round the members until one serves, one refuses for good, or a round ends past `deadline`.
    async fn connect(&mut self, deadline: Instant) -> Result<Link> {
        let mut patience = MAX_FIRST_ATTEMPT.min(self.shared.settings.timeout() / HEARTBEATS_PER_TIMEOUT);
        let mut pause = Duration::ZERO;
        loop {
            let mut failures = Vec::new();
            let mut was_slow = false;
            while failures.len() < self.servers.count() {
                let address = self.servers.next_address();
                let limit = self.within_session(patience);
                let error = match timeout(limit, self.open(&address)).await {
                    Ok(Ok(link)) => return Ok(link),
                    Ok(Err(error)) => error,
                    Err(_) => {
                        was_slow = true;
                        Error::connection_lost(format!("no answer in {limit:.1?}"))
                    }
                };
                self.shared.state().detach(&error);
                if self.shared.state().is_closed() {
                    return Err(Error::closed());
                }
                match error.kind() {
                    ErrorKind::AuthFailed | ErrorKind::AuthRequired | ErrorKind::BadArgument => {
                        return Err(error);
                    }
                    _ => failures.push((address, error)),
                }
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(Servers::unavailable(&failures));
            }
            if was_slow {
                patience = patience.max(left.min(patience * 2));
            }
            pause = back_off(pause).await;
        }
    }

    /// A member that hangs must not use up the validity, which another could still renew.
    fn within_session(&self, patience: Duration) -> Duration {
        let state = self.shared.state();
        let share = state.session_timeout().map(|timeout| timeout / HEARTBEATS_PER_TIMEOUT);
        share.into_iter().chain(state.valid_for()).fold(patience, Duration::min)
    }

    async fn open(&mut self, address: &str) -> Result<Link> {
        let settings = &self.shared.settings;
        let opening = self.shared.state().begin_stream()?;
        let is_new = opening.resume_key.is_empty();
        let session = settings.session_timeout.map(|timeout| SessionRequest {
            timeout_ms: timeout.as_millis().try_into().unwrap_or(u32::MAX),
            resume_key: opening.resume_key,
        });
        let shared = self.shared.clone();
        let number = opening.number;
        let calls = stream::iter([Calls { session, ..Calls::default() }])
            .chain(stream::poll_fn(move |context| shared.state().poll_message(number, context)));

        let opened = Moment::now(settings.clock);
        let calls = request(settings, calls);
        let mut replies = match &settings.transport {
            Some(transport) => transport.pipeline(address, calls.map(StreamExt::boxed)).await?,
            None => {
                let stub = SessionClient::new(self.servers.dial(address).await?);
                stub.max_decoding_message_size(MAX_REPLY_BYTES).pipeline(calls).await?.into_inner().boxed()
            }
        };
        let first = next(&mut replies).await?;
        let granted = first.session.as_ref().map(|info| Duration::from_millis(info.timeout_ms.into()));
        if let Some(granted) =
            granted.filter(|granted| is_new && granted.as_millis() < settings.timeout().as_millis())
        {
            tracing::warn!(asked = ?settings.timeout(), ?granted, "latchd granted a shorter session timeout");
        }
        let heartbeat_period = granted.unwrap_or(settings.timeout()) / HEARTBEATS_PER_TIMEOUT;
        let validity = first.session.as_ref().and_then(|info| info.validity.clone()).or(first.validity);
        self.servers.learn(address, validity.unwrap_or_default().members);
        self.shared.state().attach(address, first.session, opened)?;
        Ok(Link {
            address: address.to_owned(),
            replies,
            unwanted: opening.unwanted,
            heartbeat_period,
            opened,
        })
    }

    /// Works the stream until it fails, hangs or is no longer wanted.
    async fn serve(&mut self, link: &mut Link) -> Result<std::convert::Infallible> {
        let mut heartbeat = 0;
        let mut sent = link.opened;
        let mut acknowledged = 0;
        let mut timer = pin!(sleep((sent + link.heartbeat_period).remaining()));
        loop {
            tokio::select! {
                biased;
                _ = &mut link.unwanted => return Err(Error::connection_lost("the session ended")),
                () = &mut timer => {
                    if acknowledged < heartbeat {
                        return Err(Error::connection_lost("the member did not answer a heartbeat"));
                    }
                    heartbeat += 1;
                    sent = Moment::now(self.shared.settings.clock);
                    // Only after the time is noted, since the validity counts from then.
                    self.shared.state().send_heartbeat(heartbeat)?;
                    timer.as_mut().reset(Instant::now() + link.heartbeat_period);
                }
                message = next(&mut link.replies) => {
                    let message = message?;
                    let mut state = self.shared.state();
                    if let Some(validity) = message.validity.filter(|validity| validity.id == heartbeat) {
                        acknowledged = heartbeat;
                        state.renew(sent + Duration::from_millis(validity.valid_for_ms.into()));
                        self.servers.learn(&link.address, validity.members);
                    }
                    self.servers.learn(&link.address, message.members);
                    state.receive(message.replies)?;
                }
            }
        }
    }
}

async fn next(replies: &mut Inbound) -> Result<Replies> {
    replies.next().await.transpose()?.ok_or_else(|| Error::connection_lost("the member ended the stream"))
}

/// Sleeps for about `pause`, with jitter so that clients do not return at once, and gives the next.
async fn back_off(pause: Duration) -> Duration {
    if !pause.is_zero() {
        sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
    }
    (pause * 2).clamp(FIRST_PAUSE, MAX_PAUSE)
}
