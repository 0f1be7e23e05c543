//! Who a caller is, and whether it may come in or make admin calls, whichever door it uses.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use http::header::AUTHORIZATION;
use http::request::Parts;
use latchd_core::{Caller, Identity};
use metrics::counter;
use parking_lot::Mutex;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use subtle::ConstantTimeEq;

use crate::Peer;
use crate::settings::{AccessSettings, Settings};

/// Identities travel with every write.
const IDENTITIES: usize = 64;
const CREDENTIAL_BYTES: usize = 900;
const FAILED_LOGINS: u32 = 10;
const FAILURE_WINDOW: Duration = Duration::from_secs(60);
const ADDRESSES_TRACKED: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AccessError {
    #[error("this server requires every client to log in, or to show a certificate")]
    Anonymous,
    #[error("the authorization header is not \"Basic \" and user:password in base64")]
    MalformedLogin,
    #[error("wrong user or password")]
    WrongLogin,
    #[error(
        "a login is user:password in at most {CREDENTIAL_BYTES} bytes, and a connection may have {IDENTITIES}"
    )]
    LoginTooLarge,
    #[error("{FAILED_LOGINS} logins from this address have failed: wait a minute")]
    TooManyFailures,
    #[error("this is an admin call: log in as the admin, whose user name is `super` by default")]
    NotAdmin,
    #[error(
        "this is an admin call, and this member listens beyond loopback with no admin credential: \
         start it with LATCHD_ADMIN_PASSWORD or --admin-password-file"
    )]
    NoAdmin,
}

/// A login that the settings name.
struct Account {
    digest: String,
    is_super: bool,
}

pub struct Access {
    settings: AccessSettings,
    accounts: Vec<Account>,
    loopback_only: bool,
    failures: Mutex<HashMap<Option<IpAddr>, (u32, Instant)>>,
}

/// ZooKeeper's `user:base64(sha1(user:password))`.
fn digest_of(credentials: &[u8]) -> String {
    let hash = STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, credentials));
    format!("{}:{hash}", user_of(&String::from_utf8_lossy(credentials)))
}

fn user_of(login: &str) -> &str {
    login.split(':').next().unwrap_or_default()
}

/// Fit to be shown: a digest could be cracked.
pub(crate) fn name_of(identity: &Identity) -> &str {
    match identity {
        Identity::Digest(digest) => user_of(digest),
        other => other.id(),
    }
}

/// Whom a caller has logged in as.
pub(crate) fn names_of(caller: &Caller) -> String {
    caller.identities.iter().map(name_of).collect::<Vec<_>>().join(", ")
}

impl Access {
    pub(crate) fn new(settings: &Settings) -> Self {
        let (ports, settings) = (&settings.ports, settings.access.clone());
        let by_password =
            settings.admin_password.iter().map(|secret| digest_of(format!("super:{secret}").as_bytes()));
        let admins =
            by_password.chain(settings.super_digest.clone()).map(|digest| Account { digest, is_super: true });
        let users = settings
            .users
            .iter()
            .map(|login| Account { digest: digest_of(login.as_bytes()), is_super: false });
        Self {
            accounts: admins.chain(users).collect(),
            settings,
            loopback_only: ports.client.is_loopback() && ports.secure.iter().all(|port| port.is_loopback()),
            failures: Mutex::default(),
        }
    }

    /// The caller behind one request, with each `user:password` that it sent.
    pub fn caller(
        &self,
        peer: &Peer,
        logins: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Arc<Caller>, AccessError> {
        let mut caller = self.before_login(peer);
        logins.into_iter().try_for_each(|login| self.log_in(&mut caller, login.as_ref()))?;
        self.admit(&caller)?;
        Ok(Arc::new(caller))
    }

    /// The caller behind an HTTP or gRPC request.
    pub(crate) fn caller_of_request(&self, request: &Parts) -> Result<Arc<Caller>, AccessError> {
        let peer = request.extensions.get::<Peer>().expect("the listener names the peer of every request");
        let login = |value: &HeaderValue| STANDARD.decode(value.as_bytes().strip_prefix(b"Basic ")?).ok();
        let logins: Option<Vec<_>> = request.headers.get_all(AUTHORIZATION).iter().map(login).collect();
        self.caller(peer, logins.ok_or(AccessError::MalformedLogin)?)
    }

    pub fn require_admin(&self, caller: &Caller) -> Result<(), AccessError> {
        let has_admin =
            self.settings.super_subject.is_some() || self.accounts.iter().any(|known| known.is_super);
        match (caller.is_super || self.loopback_only, has_admin) {
            (true, _) => Ok(()),
            (false, true) => Err(AccessError::NotAdmin),
            (false, false) => Err(AccessError::NoAdmin),
        }
    }

    /// What the connection alone proves.
    pub(crate) fn before_login(&self, peer: &Peer) -> Caller {
        let subject = peer.certificate.as_deref();
        Caller {
            address: Some(peer.address.ip()),
            identities: subject.map(|subject| Identity::X509(subject.to_owned())).into_iter().collect(),
            is_super: subject.is_some() && subject == self.settings.super_subject.as_deref(),
        }
    }

    /// As in ZooKeeper, any `user:password` is an identity. It fails only for a user that the
    /// settings name, or when they admit no others.
    pub(crate) fn log_in(&self, caller: &mut Caller, credentials: &[u8]) -> Result<(), AccessError> {
        if credentials.len() > CREDENTIAL_BYTES || caller.identities.len() >= IDENTITIES {
            return Err(AccessError::LoginTooLarge);
        }
        let digest = digest_of(credentials);
        if self.settings.known_users_only
            || self.accounts.iter().any(|it| user_of(&it.digest) == user_of(&digest))
        {
            let account =
                self.accounts.iter().find(|it| it.digest.as_bytes().ct_eq(digest.as_bytes()).into());
            caller.is_super |= self.count_attempt(caller.address, account)?.is_super;
        }
        let identity = Identity::Digest(digest);
        if !caller.identities.contains(&identity) {
            caller.identities.push(identity);
        }
        Ok(())
    }

    /// Refuses a caller who has not authenticated, if the settings ask for that.
    pub(crate) fn admit(&self, caller: &Caller) -> Result<(), AccessError> {
        let required = &self.settings.required_schemes;
        let proved = caller.identities.iter().any(|identity| required.contains(&identity.scheme()));
        if proved || required.is_empty() { Ok(()) } else { Err(AccessError::Anonymous) }
    }

    /// Past the limit the right password fails too, or guessing could go on.
    fn count_attempt<'a>(
        &self,
        address: Option<IpAddr>,
        account: Option<&'a Account>,
    ) -> Result<&'a Account, AccessError> {
        let mut failures = self.failures.lock();
        let recent = failures.get(&address).copied().filter(|(_, since)| since.elapsed() < FAILURE_WINDOW);
        let (count, since) = recent.unwrap_or((0, Instant::now()));
        if let (Some(account), ..FAILED_LOGINS) = (account, count) {
            return Ok(account);
        }
        counter!("latchd_failed_logins_total").increment(1);
        if count >= FAILED_LOGINS {
            return Err(AccessError::TooManyFailures);
        }
        if failures.len() >= ADDRESSES_TRACKED {
            let mut room = ADDRESSES_TRACKED / 2;
            failures.retain(|_, (_, since)| {
                let keep = room > 0 && since.elapsed() < FAILURE_WINDOW;
                room -= usize::from(keep);
                keep
            });
        }
        failures.insert(address, (count + 1, since));
        drop(failures);
        if count + 1 == FAILED_LOGINS {
            let from = address.map(tracing::field::display);
            tracing::warn!(from, "too many logins have failed: this address must wait");
        }
        Err(AccessError::WrongLogin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ServeArgs;

    fn access(set: &[&str]) -> Access {
        let set = set.iter().map(|pair| pair.to_string()).collect();
        Access::new(&Settings::load(&ServeArgs { set, ..ServeArgs::default() }).unwrap())
    }

    fn peer(host: u8) -> Peer {
        Peer { address: ([127, 0, 0, host], 5000).into(), certificate: None }
    }

    #[test]
    fn admin_calls_need_the_credential_only_beyond_loopback() {
        let nobody = Caller::default();
        assert_eq!(access(&[]).require_admin(&nobody), Ok(()));
        assert_eq!(access(&["clientPort=1"]).require_admin(&nobody), Err(AccessError::NoAdmin));
        let digest = "DigestAuthenticationProvider.superDigest=super:D/InIHSb7yEEbrWz8b9l71RjZJU=";
        for credential in ["latchd.adminPassword=test", digest] {
            let access = access(&["clientPort=1", credential]);
            let as_user = |login: &[u8]| access.require_admin(&access.caller(&peer(1), Some(login)).unwrap());
            assert_eq!(as_user(b"app:test"), Err(AccessError::NotAdmin));
            assert_eq!(as_user(b"super:test"), Ok(()));
        }
    }

    #[test]
    fn guessing_locks_out_only_the_address_that_guessed() {
        let access = access(&["latchd.adminPassword=right"]);
        for _ in 0..FAILED_LOGINS {
            assert_eq!(access.caller(&peer(1), Some(b"super:wrong")), Err(AccessError::WrongLogin));
        }
        assert_eq!(access.caller(&peer(1), Some(b"super:right")), Err(AccessError::TooManyFailures));
        assert!(access.caller(&peer(2), Some(b"super:right")).unwrap().is_super);
    }

    #[test]
    fn required_authentication_admits_only_known_users_and_certificates() {
        let access = access(&["latchd.requireAuth=true", "latchd.users=app:secret"]);
        assert_eq!(access.caller(&peer(1), None::<&str>), Err(AccessError::Anonymous));
        assert_eq!(access.caller(&peer(1), Some(b"made:up")), Err(AccessError::WrongLogin));
        assert!(!access.caller(&peer(1), Some(b"app:secret")).unwrap().is_super);
        assert!(access.caller(&Peer { certificate: Some("CN=app".into()), ..peer(1) }, None::<&str>).is_ok());
    }
}
