//! The `Session` service, and what the streaming calls need of it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::HeaderMap;
use latchd_core::{Attachment, Caller, Command, Error, Loans, Password, Session, SessionId};
use latchd_proto::v1::{
    CloseRequest, CloseResponse, Failure, HeartbeatRequest, ReleaseRequest, SessionInfo, SessionRequest,
    Validity,
};
use latchd_proto::{Method, SESSION_HEADER};
use latchd_replica::Link;
use tokio::sync::watch;

use super::channel::Channel;
use super::failure::IntoFailure;
use super::routes::{Routes, Shape};
use super::transport::{Incoming, or_refuse, respond_once};
use crate::Context;

pub(super) fn add(routes: &mut Routes) {
    routes.serve(SessionRequest::NAME, async |context, request| {
        or_refuse(
            async {
                let mut incoming = Incoming::accept(context, request)?;
                let (request, link) = (incoming.first().await?, incoming.link()?);
                let opened = open(&incoming.context, &link, &incoming.caller, request).await;
                Ok(respond_once(opened.map_err(Error::into_failure)?.1))
            }
            .await,
        )
    });
    routes.serve(HeartbeatRequest::NAME, async |context, request| {
        or_refuse(
            async {
                let mut incoming = Incoming::accept(context, request)?;
                let (HeartbeatRequest { id }, link) = (incoming.first().await?, incoming.link()?);
                let headers = &incoming.headers;
                let beat = async {
                    link.heartbeat(of_metadata(headers, &link).await?.ok_or(Error::NoSession)?).await
                };
                Ok(respond_once(validity(&link, id, beat.await.map_err(Error::into_failure)?)))
            }
            .await,
        )
    });
    routes.add::<ReleaseRequest>(Shape::Unary, |call| {
        call.release(call.decode::<ReleaseRequest>()?.hold, Loans::Return)
    });
    routes.add::<CloseRequest>(Shape::Unary, |call| {
        let (id, close) = (call.id, Command::CloseSession(call.session()?));
        call.channel.closing_session.store(true, Ordering::Relaxed);
        Ok(call.submit(close, move |channel, _, outcome| {
            channel.finish(id, outcome.map(|_| CloseResponse {}).map_err(Error::from));
            channel.end(Err(Error::SessionExpired.into_failure()));
        }))
    });
}

/// The session's id, the attachment's epoch and the password.
struct Key(Attachment, Password);

impl Key {
    fn encode(&self) -> String {
        let Self(by, password) = self;
        URL_SAFE_NO_PAD
            .encode([&by.session.0.to_be_bytes()[..], &by.epoch.to_be_bytes(), &password.0].concat())
    }

    fn decode(text: &[u8]) -> Result<Self, Error> {
        let parts = URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| {
            let (session, rest) = bytes.split_first_chunk()?;
            let (epoch, password) = rest.split_first_chunk()?;
            let by = Attachment {
                session: SessionId(u64::from_be_bytes(*session)),
                epoch: u64::from_be_bytes(*epoch),
            };
            Some(Self(by, Password(password.try_into().ok()?)))
        });
        parts.ok_or_else(|| {
            Error::BadArgument("that is not a session key: use the `key` of SessionInfo".into())
        })
    }
}

async fn open(
    context: &Context,
    link: &Link,
    caller: &Caller,
    request: SessionRequest,
) -> Result<(Attachment, SessionInfo), Error> {
    let address = caller.address;
    let (key, timeout) = if request.resume_key.is_empty() {
        let (password, timeout) = (
            Password(rand::random()),
            context.session_timeout(Duration::from_millis(request.timeout_ms.into())),
        );
        // Any leader starts the clock after this entry, so the timeout counts as from a heartbeat.
        let opened = link.write(Command::OpenSession { password, timeout, address }).await?;
        (Key(Attachment { session: SessionId(opened.zxid.0), epoch: 0 }, password), timeout)
    } else {
        let Key(Attachment { session, .. }, password) = Key::decode(request.resume_key.as_bytes())?;
        let resumed = link.write(Command::ResumeSession { session, password, address }).await?;
        let by = Attachment { session, epoch: resumed.zxid.0 };
        (Key(by, password), link.heartbeat(by).await?)
    };
    let (timeout_ms, validity) = (timeout.as_millis() as u32, Some(validity(link, 0, timeout)));
    Ok((key.0, SessionInfo { id: key.0.session.0, key: key.encode(), timeout_ms, validity }))
}

/// Opens or resumes a session, and gives it to the channel.
pub(super) async fn open_on(
    context: &Context,
    channel: &Arc<Channel>,
    request: SessionRequest,
) -> Result<(), Error> {
    let (by, info) = open(context, &channel.link, &channel.caller, request).await?;
    channel.attach(by)?;
    let newest = channel.link.read(|view| view.state().attached(by).map(Session::newest_request))?;
    channel.resumed_at.store(newest.0, Ordering::Relaxed);
    channel.send_session(info);
    Ok(())
}

/// Ends the channel's session, and then the channel with `result`.
pub(super) fn close(channel: &Arc<Channel>, result: Result<(), Failure>) {
    let Some(by) = channel.attachment() else { return channel.end(result) };
    channel.closing_session.store(true, Ordering::Relaxed);
    let ending = channel.clone();
    channel.link.submit(Command::CloseSession(by), move |_, closed| {
        ending.end(result.and(closed.map(drop).map_err(|failed| failed.error.into_failure())));
    });
}

/// The session that a typed call's metadata names and proves.
pub(super) async fn of_metadata(headers: &HeaderMap, link: &Link) -> Result<Option<Attachment>, Error> {
    let Some(key) = headers.get(SESSION_HEADER) else { return Ok(None) };
    let Key(by, password) = Key::decode(key.as_bytes())?;
    let check = || {
        link.read(|view| {
            let proved = view.state().session(by.session).is_some_and(|session| session.password == password);
            if proved { view.state().attached(by).map(drop) } else { Err(Error::SessionExpired) }
        })
    };
    if check().is_err() {
        // This member may not have heard of it yet.
        link.barrier().await?;
        check()?;
    }
    link.touch(by.session);
    Ok(Some(by))
}

pub(super) fn validity(link: &Link, id: u64, timeout: Duration) -> Validity {
    // A tenth is kept back for clocks that run at different speeds.
    let valid_for_ms = (timeout - timeout / 10).as_millis() as u32;
    Validity { id, valid_for_ms, members: link.client_addresses().borrow().clone() }
}

/// Answers a stream's heartbeats beside its calls. When they come faster than rounds, the newest is answered.
#[derive(Default)]
pub(super) struct Heartbeats(watch::Sender<Option<u64>>);

impl Heartbeats {
    pub fn ask(&self, id: u64) {
        self.0.send_replace(Some(id));
    }

    pub async fn answer(&self, channel: &Channel) -> Error {
        let mut asked = self.0.subscribe();
        asked.mark_changed();
        loop {
            let _ = asked.changed().await;
            let Some(id) = *asked.borrow_and_update() else { continue };
            let timeout = match channel.attachment() {
                Some(by) => channel.link.heartbeat(by).await,
                None => channel.link.barrier().await.map(|()| Duration::ZERO),
            };
            match timeout {
                Ok(timeout) => channel.send_validity(validity(&channel.link, id, timeout)),
                Err(_) if channel.closing_session.load(Ordering::Relaxed) => {}
                // The stream's writes may be under way, which `NotReady` would deny.
                Err(Error::NotReady(_)) => return Error::NoQuorum,
                Err(error) => return error,
            }
        }
    }
}
