//! Leases: each is a session that the server opens for one hold, with the lease's length as its timeout.
//!
//! So the log and the snapshots know nothing of leases, and expiry, failover and restore are those of
//! sessions. The member that has the call sends the heartbeats until the grant, and after that each renewal
//! is one.

use std::net::IpAddr;
use std::time::Duration;

use latchd_core::{Attachment, ClusterVersion, Command, Error, HoldId, Password, TakenItems};
use latchd_recipes::lock_admin::is_hold_asked;
use latchd_replica::Link;
use ring::digest::{SHA256, digest};

use super::attach::{Key, check_anew, open_with};
use crate::Context;

/// The one hold of a lease's session, and so the id of the request for it.
pub(crate) const HOLD: HoldId = HoldId(1);
/// The leader's clock for sessions is no finer.
const SHORTEST: Duration = Duration::from_millis(100);

/// The key of a lease's session with a hash for its password, so that it can do nothing but renew and release.
#[derive(Clone, Copy)]
pub(crate) struct Secret(pub Key);

fn hash(Password(password): Password) -> Password {
    Password(*digest(&SHA256, &password).as_ref().first_chunk().expect("it has 32 bytes"))
}

/// A lease whose caller has not been given the secret. Dropping it ends the lease, so a caller that has gone
/// leaves no claim.
pub(crate) struct Ungranted {
    link: Link,
    key: Key,
    length: Duration,
    is_handed_over: bool,
}

/// A lease that a quorum has confirmed.
pub(crate) struct Renewed {
    /// It cannot end before this has passed, counted from the call to `renew`.
    pub length: Duration,
    pub is_asked: bool,
}

impl Ungranted {
    pub async fn open(
        context: &Context,
        link: &Link,
        address: Option<IpAddr>,
        length: Duration,
    ) -> Result<Self, Error> {
        // Version 1 cannot withdraw the wait of a member that has died.
        if link.cluster_version() < ClusterVersion::V2 {
            return Err(Error::Limit("a lease needs cluster version 2: upgrade every member first".into()));
        }
        let longest = context.settings.max_lease;
        if length > longest {
            let why = format!("a lease of {length:?} is longer than latchd.maxLease, which is {longest:?}");
            return Err(Error::BadArgument(why));
        }
        if length < SHORTEST {
            return Err(Error::BadArgument(format!("a lease lasts at least {SHORTEST:?}, not {length:?}")));
        }
        let key = open_with(link, address, length, Password(rand::random()).for_lease()).await?.key;
        Ok(Self { link: link.clone(), key, length, is_handed_over: false })
    }

    pub fn attachment(&self) -> Attachment {
        self.key.attachment
    }

    /// Keeps the lease from running out while its request waits. Returns why it could not.
    pub async fn keep_alive(&self) -> Error {
        loop {
            tokio::time::sleep(self.length / 4).await;
            if let Err(error) = self.link.heartbeat(self.attachment()).await {
                return after_write(error);
            }
        }
    }

    /// Starts the lease's time. The caller must be given the secret.
    pub async fn hand_over(mut self) -> Result<Secret, Error> {
        let secret = Secret(Key { password: hash(self.key.password), ..self.key });
        renew(&self.link, secret).await.map_err(after_write)?;
        self.is_handed_over = true;
        Ok(secret)
    }
}

impl Drop for Ungranted {
    fn drop(&mut self) {
        // If this does not get through, the session expires.
        if !self.is_handed_over {
            self.link.submit(Command::CloseSession(self.attachment()), |_, _| {});
        }
    }
}

/// `NotReady` would deny that the request for the hold was logged.
fn after_write(error: Error) -> Error {
    if matches!(error, Error::NotReady(_)) { Error::NoQuorum } else { error }
}

/// Whether the holder is asked to let go, unless it has lost its hold.
fn check_hold(link: &Link, by: Attachment) -> Result<bool, Error> {
    link.read(|view| {
        let state = view.state();
        let hold = state.hold(by.session, HOLD)?;
        state.check_intact(hold)?;
        Ok(is_hold_asked(state, hold))
    })
}

fn check_secret(link: &Link, Secret(Key { attachment, password }): Secret) -> Result<Attachment, Error> {
    let is_proved = link.read(|view| {
        view.state().attached(attachment).is_ok_and(|session| hash(session.password) == password)
    });
    if is_proved { Ok(attachment) } else { Err(Error::SessionExpired) }
}

pub(crate) async fn renew(link: &Link, secret: Secret) -> Result<Renewed, Error> {
    // Before the heartbeat too, or renewals that fail would keep what is left of a lost hold for ever.
    let by = check_anew(link, || check_secret(link, secret).and_then(|by| check_hold(link, by).and(Ok(by))))
        .await?;
    let length = link.heartbeat(by).await?;
    Ok(Renewed { length, is_asked: check_hold(link, by)? })
}

pub(crate) async fn release(link: &Link, secret: Secret) -> Result<(), Error> {
    let by = check_anew(link, || check_secret(link, secret)).await?;
    // Closing alone would not tell whether a node was lost.
    let released = link.write(Command::unnumbered_release(by, HOLD, TakenItems::Return));
    link.submit(Command::CloseSession(by), |_, _| {});
    Ok(released.await.map(drop)?)
}
