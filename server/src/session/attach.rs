//! How a client comes by a session: it opens one, resumes one, or proves that it has one.

use std::net::IpAddr;
use std::time::Duration;

use latchd_core::{Attachment, Command, Error, Password, SessionId, Zxid};
use latchd_replica::Link;
use tokio::time::Instant;

use super::confirmation::Confirmation;
use crate::Context;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// What proves that a caller has a session.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub attachment: Attachment,
    pub password: Password,
}

/// A session that was just opened or resumed.
pub(crate) struct Attached {
    pub key: Key,
    pub confirmation: Confirmation,
}

/// The timeout that a session gets when it asks for this one. Zero asks for the default.
pub(crate) fn negotiate_timeout(context: &Context, wanted: Duration) -> Duration {
    let allowed = &context.settings.sessions;
    let wanted = if wanted.is_zero() { DEFAULT_TIMEOUT.min(allowed.max) } else { wanted };
    let granted = wanted.clamp(allowed.min, allowed.max);
    if granted < wanted {
        context.warn_sparingly(format_args!(
            "a client asked for a session timeout of {wanted:?}, and gets {granted:?}: see maxSessionTimeout"
        ));
    }
    granted
}

pub(crate) async fn open(
    context: &Context,
    link: &Link,
    address: Option<IpAddr>,
    wanted: Duration,
) -> Result<Attached, Error> {
    open_with(link, address, negotiate_timeout(context, wanted), Password(rand::random())).await
}

pub(super) async fn open_with(
    link: &Link,
    address: Option<IpAddr>,
    timeout: Duration,
    password: Password,
) -> Result<Attached, Error> {
    // Before the write: any leader starts the session's clock after that entry, and so after this moment.
    let confirmation = Confirmation::new(Instant::now(), timeout);
    let opened = link.write(Command::OpenSession { password, timeout, address }).await?;
    let attachment = Attachment { session: SessionId(opened.zxid.0), epoch: 0 };
    if_still_attached(link, Key { attachment, password }, confirmation)
}

/// Moves the session here. From then on, the log refuses the writes of its earlier connection.
pub(crate) async fn resume(
    link: &Link,
    address: Option<IpAddr>,
    session: SessionId,
    password: Password,
) -> Result<Attached, Error> {
    let resumed = link.write(Command::ResumeSession { session, password, address }).await?;
    let attachment = Attachment { session, epoch: resumed.zxid.0 };
    // The client counts its timeout afresh from our reply, and the entry alone does not restart the leader's clock.
    let confirmation = Confirmation::heartbeat(link, attachment).await?;
    if_still_attached(link, Key { attachment, password }, confirmation)
}

fn if_still_attached(link: &Link, key: Key, confirmation: Confirmation) -> Result<Attached, Error> {
    link.read(|view| view.state().attached(key.attachment).map(|_| Attached { key, confirmation }))
}

/// For a call that has no connection of its own to the session. It counts as a sign of life.
pub(crate) async fn authenticate(
    link: &Link,
    Key { attachment, password }: Key,
) -> Result<Attachment, Error> {
    let check = || {
        link.read(|view| {
            let state = view.state();
            let is_proved =
                state.session(attachment.session).is_some_and(|session| session.password == password);
            if is_proved { state.attached(attachment).map(drop) } else { Err(Error::SessionExpired) }
        })
    };
    check_anew(link, check).await?;
    link.touch(attachment.session);
    Ok(attachment)
}

/// Believes a failure only once this member has caught up, since it may not have heard of the session yet.
pub(super) async fn check_anew<T>(link: &Link, check: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
    if let Ok(found) = check() {
        return Ok(found);
    }
    link.read_index().await?;
    check()
}

/// A client never goes back in time. A member that only lags catches up, and a client that has seen what the
/// cluster has not is refused.
pub(crate) async fn catch_up(link: &Link, seen: Zxid) -> Result<(), Error> {
    let applied = || link.read(|view| view.state().zxid());
    if seen > applied() {
        link.read_index().await?;
    }
    match applied() {
        applied if seen > applied => Err(Error::BadArgument(format!(
            "the client has seen zxid {:#x}, and this cluster is at {:#x}",
            seen.0, applied.0
        ))),
        _ => Ok(()),
    }
}
