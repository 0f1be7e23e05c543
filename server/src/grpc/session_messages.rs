//! How gRPC encodes what [`crate::session`] decides: keys, `SessionInfo` and `Validity`.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::HeaderMap;
use latchd_core::{Attachment, Caller, Error, Password, Session, SessionId};
use latchd_proto::SESSION_HEADER;
use latchd_proto::v1::{Failure, SessionInfo, SessionRequest, Validity};
use latchd_replica::Link;

use super::channel::Channel;
use super::failure::IntoFailure;
use crate::Context;
use crate::session::{self, Attached, Heartbeats, Key};

/// The session's id, the attachment's epoch and the password.
pub(super) fn encode_key(Key { attachment, password }: Key) -> String {
    let Attachment { session, epoch } = attachment;
    URL_SAFE_NO_PAD.encode([&session.0.to_be_bytes()[..], &epoch.to_be_bytes(), &password.0].concat())
}

pub(super) fn decode_key(text: &[u8]) -> Result<Key, Error> {
    let key = URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| {
        let (session, rest) = bytes.split_first_chunk()?;
        let (epoch, password) = rest.split_first_chunk()?;
        let attachment = Attachment {
            session: SessionId(u64::from_be_bytes(*session)),
            epoch: u64::from_be_bytes(*epoch),
        };
        Some(Key { attachment, password: Password(password.try_into().ok()?) })
    });
    key.ok_or_else(|| Error::BadArgument("that is not a session key: use the `key` of SessionInfo".into()))
}

/// Opens a session, or resumes the one that the request names.
pub(super) async fn attach(
    context: &Context,
    link: &Link,
    caller: &Caller,
    request: SessionRequest,
) -> Result<Attached, Error> {
    if request.resume_key.is_empty() {
        session::open(context, link, caller.address, Duration::from_millis(request.timeout_ms.into())).await
    } else {
        let key = decode_key(request.resume_key.as_bytes())?;
        session::resume(link, caller.address, key.attachment.session, key.password).await
    }
}

/// `attach`, for a stream that then acts for the session.
pub(super) async fn attach_stream(
    context: &Context,
    channel: &Arc<Channel>,
    request: SessionRequest,
) -> Result<(), Error> {
    let attached = attach(context, &channel.link, &channel.caller, request).await?;
    let by = attached.key.attachment;
    channel.bind(by)?;
    let newest = channel.link.read(|view| view.state().attached(by).map(Session::newest_request))?;
    channel.resumed_at.store(newest.0, Ordering::Relaxed);
    channel.send_session(session_info(&channel.link, &attached));
    Ok(())
}

/// The session that a typed call's metadata names and proves.
pub(super) async fn of_metadata(headers: &HeaderMap, link: &Link) -> Result<Option<Attachment>, Error> {
    let Some(key) = headers.get(SESSION_HEADER) else { return Ok(None) };
    session::authenticate(link, decode_key(key.as_bytes())?).await.map(Some)
}

/// Returns why the stream must end.
pub(super) async fn answer_heartbeats(heartbeats: &Heartbeats, channel: &Channel) -> Failure {
    let reply = |id, timeout| channel.send_validity(validity(&channel.link, id, timeout));
    heartbeats.answer(&channel.link, &channel.session, reply).await.into_failure()
}

pub(super) fn session_info(link: &Link, Attached { key, confirmation }: &Attached) -> SessionInfo {
    SessionInfo {
        id: key.attachment.session.0,
        key: encode_key(*key),
        timeout_ms: confirmation.timeout.as_millis() as u32,
        validity: Some(validity(link, 0, confirmation.timeout)),
    }
}

pub(super) fn validity(link: &Link, id: u64, timeout: Duration) -> Validity {
    let valid_for_ms = session::validity(timeout).as_millis() as u32;
    Validity { id, valid_for_ms, members: link.client_addresses().borrow().clone() }
}
