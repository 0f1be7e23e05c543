//! The first exchange on a connection, which opens or resumes its session.

use std::time::Duration;

use bytes::BufMut;
use latchd_core::{Attachment, Error, Password, SessionId, Zxid};
use latchd_replica::{ClientId, Link};
use tokio::io::AsyncWriteExt;

use super::frames::Frames;
use super::jute::{Malformed, Reader, Writer};
use crate::session::{self, Attached, Confirmation, Key};
use crate::socket::Socket;
use crate::{Context, Remote};

/// Marks the id of a session that exists only on a member without a quorum. No zxid gets that high.
const READ_ONLY_IDS: u64 = 0x7fff << 48;

pub(super) struct Session {
    pub attachment: Attachment,
    pub timeout: Duration,
    /// `None` in read-only mode.
    pub link: Option<Link>,
    pub confirmation: Option<Confirmation>,
    password: Password,
}

pub(super) struct Hello {
    seen: Zxid,
    timeout: Duration,
    resume: Option<SessionId>,
    /// `None` if it is not the length of ours, and so matches none.
    password: Option<Password>,
    /// Clients before 3.4 neither send the flag nor expect it.
    accepts_read_only: Option<bool>,
}

impl Hello {
    pub fn decode(mut frame: Reader<'_>) -> Result<Self, Malformed> {
        frame.int()?;
        Ok(Self {
            seen: Zxid(frame.long()?.try_into().unwrap_or(0)),
            timeout: Duration::from_millis(frame.int()?.try_into().unwrap_or(0)),
            resume: Some(frame.long()?.cast_unsigned()).filter(|id| *id != 0).map(SessionId),
            password: frame.buffer()?.and_then(|bytes| bytes.try_into().ok()).map(Password),
            accepts_read_only: frame.bool().ok(),
        })
    }

    /// With no session, it tells the client that its own has expired.
    fn reply(&self, session: Option<&Session>) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_frame(|out| {
            out.put_i32(0);
            out.put_i32(
                session.map_or(0, |session| session.timeout.as_millis().try_into().unwrap_or(i32::MAX)),
            );
            out.put_u64(session.map_or(0, |session| session.attachment.session.0));
            out.put_buffer(Some(&session.map_or([0; 16], |session| session.password.0)));
            if self.accepts_read_only.is_some() {
                out.put_u8(session.is_some_and(|session| session.link.is_none()).into());
            }
        });
        out
    }
}

/// `None` means that the connection is over. Unless it was told of expiry, the client tries another member.
pub(super) async fn greet(
    context: &Context,
    remote: &Remote,
    frames: &mut Frames,
    socket: &mut Socket,
    client: ClientId,
) -> Option<Session> {
    let hello = loop {
        match frames.next().ok()? {
            Some(frame) => break Hello::decode(Reader(frame)),
            None => frames.fill(&mut socket.reader).await?,
        }
    };
    let hello = hello
        .inspect_err(|error| context.note_refusal(remote.address, "protocol", &error.to_string()))
        .ok()?;
    let session = match context.replica.link() {
        Ok(link) => attach(context, remote, &hello, link.for_client(client)).await,
        Err(not_ready) => read_only(context, &hello).ok_or(not_ready),
    };
    let session = match session {
        Ok(session) => Some(session),
        Err(Error::SessionExpired) => None,
        Err(Error::NotReady(_) | Error::NoQuorum) => return None,
        Err(error) => {
            context.note_refusal(remote.address, "session", &error.to_string());
            return None;
        }
    };
    socket.writer.write_all(&hello.reply(session.as_ref())).await.ok()?;
    socket.writer.flush().await.ok()?;
    session
}

async fn attach(context: &Context, remote: &Remote, hello: &Hello, link: Link) -> Result<Session, Error> {
    session::catch_up(&link, hello.seen).await?;
    let address = Some(remote.address.ip());
    let Attached { key, confirmation } = match hello.resume {
        None => session::open(context, &link, address, hello.timeout).await?,
        Some(id) => {
            let password = hello.password.ok_or(Error::SessionExpired)?;
            let Attached { key, confirmation } = session::resume(&link, address, id, password).await?;
            // The client takes our greeting as proof of its session, like any reply.
            Attached { key, confirmation: confirmation.fit_for_replies(&link, key.attachment).await? }
        }
    };
    let Key { attachment, password } = key;
    Ok(Session {
        attachment,
        timeout: confirmation.timeout,
        link: Some(link),
        confirmation: Some(confirmation),
        password,
    })
}

/// A real session is never resumed: its client would take itself for connected, and for the holder of its locks.
fn read_only(context: &Context, hello: &Hello) -> Option<Session> {
    let applied = context.replica.read(|view| view.state().zxid());
    if !context.settings.zookeeper.read_only_mode
        || hello.accepts_read_only != Some(true)
        || hello.seen > applied
        || hello.resume.is_some_and(|session| session.0 < READ_ONLY_IDS)
    {
        return None;
    }
    let session = hello.resume.unwrap_or(SessionId(READ_ONLY_IDS | rand::random::<u64>() >> 16));
    Some(Session {
        attachment: Attachment { session, epoch: 0 },
        timeout: session::negotiate_timeout(context, hello.timeout),
        link: None,
        confirmation: None,
        password: hello.password.unwrap_or(Password([0; 16])),
    })
}
