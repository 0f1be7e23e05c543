//! Who a caller is, and whether it may come in or make admin calls, whichever protocol it uses.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dashmap::DashMap;
use http::header::AUTHORIZATION;
use http::request::Parts;
use latchd_core::{Caller, Identity};
use metrics::counter;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use subtle::ConstantTimeEq;

use crate::settings::{AccessSettings, Settings};
use crate::{AdminToken, Remote};

/// Identities travel with every write.
const IDENTITIES: usize = 64;
const CREDENTIAL_BYTES: usize = 900;
const FAILED_LOGINS: u32 = 10;
const FAILURE_WINDOW: Duration = Duration::from_secs(60);
const FAILURES_TRACKED: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AccessError {
    #[error("this server requires every client to log in, or to show a certificate")]
    Anonymous,
    #[error("a Basic authorization header does not hold user:password in base64")]
    MalformedLogin,
    #[error("wrong user or password")]
    WrongLogin,
    #[error(
        "a login is user:password in at most {CREDENTIAL_BYTES} bytes, and a connection may have {IDENTITIES}"
    )]
    LoginTooLarge,
    #[error("{FAILED_LOGINS} logins as this user have failed from this address: wait a minute")]
    TooManyFailures,
    #[error("this is an admin call: log in as the admin, whose user name is `super` by default")]
    NotAdmin,
    #[error(
        "this is an admin call, and this member has no admin credential: run `latchd` on its machine as its user, \
         log in with the first line of admin.token in its data directory, or start it with LATCHD_ADMIN_PASSWORD"
    )]
    NotOwner,
}

/// A login that the settings name.
struct Account {
    digest: String,
    is_super: bool,
}

/// An address, and the first account of the name that it tried. All unknown names count as one.
type Guesser = (Option<IpAddr>, Option<usize>);

pub struct Access {
    settings: AccessSettings,
    accounts: Vec<Account>,
    /// Stands in for an admin credential, if the settings have none.
    token: Option<AdminToken>,
    failures: DashMap<Guesser, (u32, Instant)>,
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
        let data_dir = &settings.replica.data_dir;
        let settings = settings.access.clone();
        let has_admin = settings.admin_password.is_some()
            || settings.super_digest.is_some()
            || settings.super_subject.is_some();
        let token = (!has_admin).then(|| AdminToken::new(data_dir));
        let logins = settings.admin_password.iter().map(|secret| format!("super:{secret}"));
        let logins = logins.chain(token.iter().map(|token| token.login.clone()));
        let digests = logins.map(|login| digest_of(login.as_bytes())).chain(settings.super_digest.clone());
        let admins = digests.map(|digest| Account { digest, is_super: true });
        let users = settings
            .users
            .iter()
            .map(|login| Account { digest: digest_of(login.as_bytes()), is_super: false });
        let accounts = admins.chain(users).collect();
        Self { accounts, settings, token, failures: DashMap::new() }
    }

    pub(crate) fn token(&self) -> Option<&AdminToken> {
        self.token.as_ref()
    }

    /// The caller behind one request, with each `user:password` that it sent.
    pub fn caller(
        &self,
        remote: &Remote,
        logins: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Arc<Caller>, AccessError> {
        self.logged_in(remote, logins).and_then(|caller| self.admit(&caller).map(|()| caller))
    }

    fn logged_in(
        &self,
        remote: &Remote,
        logins: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Arc<Caller>, AccessError> {
        let mut caller = self.before_login(remote);
        logins.into_iter().try_for_each(|login| self.log_in(&mut caller, login.as_ref()))?;
        Ok(Arc::new(caller))
    }

    /// The caller behind an HTTP or gRPC request.
    pub(crate) fn caller_of_request(&self, request: &Parts) -> Result<Arc<Caller>, AccessError> {
        self.logged_in_by_request(request).and_then(|caller| self.admit(&caller).map(|()| caller))
    }

    /// `caller_of_request`, which has yet to be admitted.
    pub(crate) fn logged_in_by_request(&self, request: &Parts) -> Result<Arc<Caller>, AccessError> {
        let remote =
            request.extensions.get::<Remote>().expect("the listener names the remote end of every request");
        // A proxy may add credentials of other schemes, and may join the headers with commas.
        let headers = request.headers.get_all(AUTHORIZATION).iter().filter_map(|value| value.to_str().ok());
        let credentials =
            headers.flat_map(|value| value.split(',')).filter_map(|item| item.trim().split_once(' '));
        let basic = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Basic"));
        let logins: Result<Vec<_>, _> = basic.map(|(_, login)| STANDARD.decode(login.trim())).collect();
        self.logged_in(remote, logins.map_err(|_| AccessError::MalformedLogin)?)
    }

    pub fn require_admin(&self, caller: &Caller) -> Result<(), AccessError> {
        match (caller.is_super, &self.token) {
            (true, _) => Ok(()),
            (false, None) => Err(AccessError::NotAdmin),
            (false, Some(_)) => Err(AccessError::NotOwner),
        }
    }

    /// What the connection alone proves.
    pub(crate) fn before_login(&self, remote: &Remote) -> Caller {
        let subject = remote.certificate.as_deref();
        Caller {
            address: Some(remote.address.ip()),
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
        let user = self.accounts.iter().position(|it| user_of(&it.digest) == user_of(&digest));
        if self.settings.known_users_only || user.is_some() {
            let account =
                self.accounts.iter().find(|it| it.digest.as_bytes().ct_eq(digest.as_bytes()).into());
            caller.is_super |= self.count_attempt((caller.address, user), account)?.is_super;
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
        guesser: Guesser,
        account: Option<&'a Account>,
    ) -> Result<&'a Account, AccessError> {
        let is_recent = |since: &Instant| since.elapsed() < FAILURE_WINDOW;
        if let Some(account) = account {
            if self.failures.get(&guesser).is_none_or(|it| it.0 < FAILED_LOGINS || !is_recent(&it.1)) {
                return Ok(account);
            }
        } else if self.failures.len() >= FAILURES_TRACKED {
            let mut room = FAILURES_TRACKED / 2;
            self.failures.retain(|_, (_, since)| {
                let keep = room > 0 && is_recent(since);
                room -= usize::from(keep);
                keep
            });
        }
        counter!("latchd_failed_logins_total").increment(1);
        let count = {
            let mut failures = self.failures.entry(guesser).or_insert((0, Instant::now()));
            let (count, since) =
                Some(*failures).filter(|(_, since)| is_recent(since)).unwrap_or((0, Instant::now()));
            *failures = (count.saturating_add(1), since);
            failures.0
        };
        if count == FAILED_LOGINS {
            let from = guesser.0.map(tracing::field::display);
            let user = guesser.1.map(|index| user_of(&self.accounts[index].digest));
            tracing::warn!(from, user, "too many logins have failed: this user must wait at this address");
        }
        Err(if count > FAILED_LOGINS { AccessError::TooManyFailures } else { AccessError::WrongLogin })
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

    fn remote(host: u8) -> Remote {
        Remote { address: ([127, 0, 0, host], 5000).into(), certificate: None }
    }

    #[test]
    fn admin_calls_need_the_credential_or_else_the_token() {
        let nobody = Caller::default();
        let plain = access(&[]);
        assert_eq!(plain.require_admin(&nobody), Err(AccessError::NotOwner));
        let owner = plain.caller(&remote(1), plain.token().map(|token| &token.login)).unwrap();
        assert_eq!(plain.require_admin(&owner), Ok(()));
        let digest = "DigestAuthenticationProvider.superDigest=super:D/InIHSb7yEEbrWz8b9l71RjZJU=";
        for credential in ["latchd.adminPassword=test", digest] {
            let access = access(&[credential]);
            assert!(access.token().is_none());
            let as_user =
                |login: &[u8]| access.require_admin(&access.caller(&remote(1), Some(login)).unwrap());
            assert_eq!(as_user(b"app:test"), Err(AccessError::NotAdmin));
            assert_eq!(as_user(b"super:test"), Ok(()));
        }
    }

    #[test]
    fn guessing_locks_out_only_that_user_at_that_address() {
        let access = access(&["latchd.adminPassword=right", "latchd.users=app:secret"]);
        for _ in 0..FAILED_LOGINS {
            assert_eq!(access.caller(&remote(1), Some(b"super:wrong")), Err(AccessError::WrongLogin));
        }
        assert_eq!(access.caller(&remote(1), Some(b"super:right")), Err(AccessError::TooManyFailures));
        assert!(access.caller(&remote(2), Some(b"super:right")).unwrap().is_super);
        assert!(access.caller(&remote(1), Some(b"app:secret")).is_ok());
    }

    #[test]
    fn required_authentication_admits_only_known_users_and_certificates() {
        let access = access(&["latchd.requireAuth=true", "latchd.users=app:secret"]);
        assert_eq!(access.caller(&remote(1), None::<&str>), Err(AccessError::Anonymous));
        assert_eq!(access.caller(&remote(1), Some(b"made:up")), Err(AccessError::WrongLogin));
        assert!(!access.caller(&remote(1), Some(b"app:secret")).unwrap().is_super);
        assert!(
            access.caller(&Remote { certificate: Some("CN=app".into()), ..remote(1) }, None::<&str>).is_ok()
        );
    }
}
