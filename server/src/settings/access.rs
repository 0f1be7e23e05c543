//! Who is the admin, and whether clients must log in.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::error::SettingsError;
use super::keys::{Entry, Keys, without_comment};
use super::tls::{ClientAuth, TlsSettings};

#[derive(Clone, Default)]
pub(crate) struct AccessSettings {
    /// `user:base64(sha1(user:password))`, as in ZooKeeper.
    pub super_digest: Option<String>,
    /// The password of the user `super`.
    pub admin_password: Option<String>,
    /// The subject of the admin's client certificate.
    pub super_subject: Option<String>,
    /// `user:password` logins whose passwords are checked.
    pub users: Vec<String>,
    /// Whether a login must be the admin's or one of `users`.
    pub known_users_only: bool,
    /// The schemes of which a client must use one; empty when anyone may call.
    pub required_schemes: Vec<&'static str>,
}

impl AccessSettings {
    pub(super) fn read(keys: &mut Keys) -> Result<Self, SettingsError> {
        let users = read_users(keys)?;
        let strict = keys.switch("latchd.requireAuth")? == Some(true);
        let required = keys.switch("enforce.auth.enabled")? == Some(true) || strict;
        let schemes = keys.take("enforce.auth.schemes");
        Ok(Self {
            super_digest: read_super_digest(keys)?,
            admin_password: keys.secret("latchd.adminPassword")?,
            super_subject: keys.text("X509AuthenticationProvider.superUser")?,
            known_users_only: strict || (required && !users.is_empty()),
            users,
            required_schemes: if required { read_schemes(schemes)? } else { Vec::new() },
        })
    }

    /// Refuses settings that nobody could pass, and warns of those that anybody could.
    pub(super) fn judge(&self, tls: Option<&TlsSettings>) -> Result<Option<String>, SettingsError> {
        let has_account =
            self.super_digest.is_some() || self.admin_password.is_some() || !self.users.is_empty();
        let by_digest = self.required_schemes.contains(&"digest");
        let by_certificate = self.required_schemes.contains(&"x509")
            && tls.is_some_and(|tls| tls.client_auth != ClientAuth::None);
        if by_digest && !self.known_users_only {
            let warning = "enforce.auth.enabled accepts any user and password, as it does in ZooKeeper; \
                           list the real ones in latchd.usersPath";
            return Ok(Some(warning.to_owned()));
        }
        if self.required_schemes.is_empty() || by_certificate || (by_digest && has_account) {
            return Ok(None);
        }
        let problem = "no client could authenticate: pass --users-file, --admin-password-file or --client-ca";
        Err(SettingsError::refused("required authentication", problem))
    }
}

/// Space around a name or a password is no part of it. Comments are as in zoo.cfg.
fn read_users(keys: &mut Keys) -> Result<Vec<String>, SettingsError> {
    let text = keys.secret("latchd.users")?.unwrap_or_default();
    let lines = text.lines().map(without_comment).zip(1..).filter(|(line, _)| !line.is_empty());
    let login = |(line, number): (String, usize)| {
        let refuse = |why| Err(SettingsError::refused("latchd.users", format!("line {number} {why}")));
        match line.split_once(':').map(|(user, password)| (user.trim(), password.trim())) {
            _ if line.contains([char::REPLACEMENT_CHARACTER, '\0']) => {
                refuse("is not UTF-8; save the file as UTF-8")
            }
            None | Some(("", _) | (_, "")) => refuse("is not user:password"),
            Some((user, password)) => {
                Ok(format!("{user}:{}", format!(" {password}").replace(" \\#", " #").trim()))
            }
        }
    };
    lines.map(login).collect()
}

fn read_super_digest(keys: &mut Keys) -> Result<Option<String>, SettingsError> {
    const SHA1_BYTES: usize = 20;
    let Some(entry) = keys.take("DigestAuthenticationProvider.superDigest") else { return Ok(None) };
    match entry.value.split_once(':').map(|(_, hash)| STANDARD.decode(hash)) {
        Some(Ok(hash)) if hash.len() == SHA1_BYTES => Ok(Some(entry.value)),
        _ => Err(SettingsError::refused(
            entry,
            "expected USER:BASE64(SHA1(USER:PASSWORD)); for a plain password use latchd.adminPassword",
        )),
    }
}

fn read_schemes(listed: Option<Entry>) -> Result<Vec<&'static str>, SettingsError> {
    let mut schemes = vec!["digest", "x509"];
    if let Some(entry) = listed {
        schemes.retain(|scheme| entry.list().any(|item| item == *scheme));
        if schemes.is_empty() {
            return Err(entry.invalid("digest, x509 or both: latchd has no SASL"));
        }
    }
    Ok(schemes)
}
