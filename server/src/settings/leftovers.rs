//! Keys that no other module reads: harmless, worth a warning, or reason not to start.

use super::error::SettingsError;
use super::keys::Entry;

/// Tuning for ZooKeeper's own machinery, and what latchd always does.
const HARMLESS: &[&str] = &[
    "admin.enableServer",
    "admin.serverAddress",
    "admin.serverPort",
    "autopurge.purgeInterval",
    "client.certReload",
    "client.portUnification",
    "cnxTimeout",
    "electionAlg",
    "extendedTypesEnabled",
    "globalOutstandingLimit",
    "initLimit",
    "leaderServes",
    "localSessionsEnabled",
    "localSessionsUpgradingEnabled",
    "metricsProvider.className",
    "metricsProvider.exportJvmInfo",
    "peerType",
    "preAllocSize",
    "serverCnxnFactory",
    "snapCount",
    "sslQuorumReloadCertFiles",
    "standaloneEnabled",
    "syncEnabled",
    "syncLimit",
    "tcpKeepAlive",
    "version",
];

/// Keys that only describe a SASL login, which always fails here.
const SASL_DETAILS: &[&str] =
    &["jaasLoginRenew", "kerberos.", "quorum.auth.", "superUser", "sasl.", "allowSasl"];
const REQUIRES_SASL: &[&str] =
    &["sessionRequireClientSASLAuth", "quorum.auth.learnerRequireSasl", "quorum.auth.serverRequireSasl"];
/// Switches that latchd honours in one position only.
const FIXED: &[(&str, bool)] = &[
    ("skipACL", false),
    ("DigestAuthenticationProvider.enabled", true),
    ("ssl.crl", false),
    ("ssl.ocsp", false),
    ("ssl.clientHostnameVerification", false),
    ("ssl.quorum.crl", false),
    ("ssl.quorum.ocsp", false),
    ("ssl.quorum.clientHostnameVerification", false),
    ("portUnification", false),
    ("audit.enable", false),
    ("fips-mode", false),
];
const SECURITY_WORDS: &[&str] =
    &["acl", "admin", "auth", "password", "sasl", "secret", "secur", "ssl", "tls"];

/// The warning that a key deserves, if any.
pub(super) fn judge(entry: &Entry) -> Result<Option<String>, SettingsError> {
    let key = entry.key.as_str();
    let value = entry.value.as_str();
    let refuse = |problem: &str| Err(SettingsError::refused(entry, problem));
    let no_sasl =
        || Ok(Some(format!("{entry}: latchd has no SASL; SASL logins fail and sasl: ACLs match nobody")));
    if HARMLESS.contains(&key) {
        return Ok(None);
    }
    if let Some((_, position)) = FIXED.iter().find(|(fixed, _)| *fixed == key) {
        let honoured = entry.switch()? == *position;
        return if honoured { Ok(None) } else { refuse(&format!("latchd supports only {position} here")) };
    }
    if key == "requireClientAuthScheme" || (REQUIRES_SASL.contains(&key) && entry.switch()?) {
        return refuse(
            "it requires SASL, which latchd does not have; use enforce.auth.enabled with digest or x509 for \
             clients, and a cluster secret or sslQuorum for members",
        );
    }
    if REQUIRES_SASL.contains(&key) {
        return Ok(None);
    }
    if SASL_DETAILS.iter().any(|prefix| key.starts_with(prefix)) {
        return no_sasl();
    }
    if key.starts_with("authProvider.") || key == "ssl.authProvider" {
        return match value.strip_prefix("org.apache.zookeeper.server.auth.").unwrap_or(value) {
            "SASLAuthenticationProvider" => no_sasl(),
            "DigestAuthenticationProvider" | "IPAuthenticationProvider" => Ok(None),
            "X509AuthenticationProvider" | "x509" => Ok(None),
            _ => refuse("latchd cannot load providers; it has digest, ip and x509"),
        };
    }
    if key == "DigestAuthenticationProvider.digestAlg" {
        return if matches!(value, "SHA1" | "SHA-1") { Ok(None) } else { refuse("digests are always SHA1") };
    }
    if key == "enforceQuota" {
        return Ok((!entry.switch()?).then(|| format!("{entry}: latchd always enforces hard quotas")));
    }
    if key.starts_with("group.") || key.starts_with("weight.") || key == "oraclePath" {
        return refuse("a quorum is always a plain majority of the voters");
    }
    // ZooKeeper's admin server has security keys of its own, but it does not exist here.
    let lower = key.to_ascii_lowercase();
    if !key.starts_with("admin.") && SECURITY_WORDS.iter().any(|word| lower.contains(word)) {
        return refuse(
            "this looks like a security setting, and latchd does not know it; correct or remove it",
        );
    }
    Ok(Some(format!("{entry} is not a setting of latchd and has no effect")))
}
