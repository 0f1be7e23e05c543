//! The `ssl.*` and `ssl.quorum.*` keys.

use std::path::PathBuf;

use rustls::crypto::ring::ALL_CIPHER_SUITES;
use rustls::version::{TLS12, TLS13};
use rustls::{SupportedCipherSuite, SupportedProtocolVersion};

use super::error::SettingsError;
use super::keys::{Entry, Keys};

/// A PEM, PKCS12 or JKS file. Its contents tell which.
#[derive(Clone)]
pub(crate) struct Store {
    pub path: PathBuf,
    pub password: String,
}

/// Whether the other side must show a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClientAuth {
    None,
    Want,
    Need,
}

#[derive(Clone)]
pub(crate) struct TlsSettings {
    pub key_store: Store,
    /// The private key, when the key store is a PEM file without it.
    pub key_file: Option<PathBuf>,
    pub trust_store: Option<Store>,
    pub client_auth: ClientAuth,
    pub verify_host_names: bool,
    pub versions: Vec<&'static SupportedProtocolVersion>,
    pub cipher_suites: Vec<SupportedCipherSuite>,
}

impl TlsSettings {
    pub(super) fn for_clients(keys: &mut Keys) -> Result<Option<Self>, SettingsError> {
        Self::read(keys, "ssl")
    }

    pub(super) fn for_peers(keys: &mut Keys) -> Result<Option<Self>, SettingsError> {
        if keys.switch("sslQuorum")? != Some(true) {
            keys.take_prefixed("ssl.quorum.");
            return Ok(None);
        }
        match Self::read(keys, "ssl.quorum")? {
            Some(tls) if tls.client_auth == ClientAuth::Need => Ok(Some(tls)),
            _ => Err(SettingsError::refused(
                "sslQuorum",
                "TLS between members is always mutual: it needs ssl.quorum.keyStore.location (--peer-cert) \
                 and ssl.quorum.trustStore.location (--peer-ca), and ssl.quorum.clientAuth can only be need",
            )),
        }
    }

    fn read(keys: &mut Keys, prefix: &str) -> Result<Option<Self>, SettingsError> {
        let key = |name: &str| format!("{prefix}.{name}");
        let key_store = read_store(keys, &key("keyStore"))?;
        let key_file = keys.text(&key("keyStore.keyLocation"))?.map(PathBuf::from);
        let trust_store = read_store(keys, &key("trustStore"))?;
        let client_auth = match keys.take(&key("clientAuth")) {
            Some(entry) => read_client_auth(&entry, trust_store.as_ref())?,
            None if trust_store.is_some() => ClientAuth::Need,
            None => ClientAuth::None,
        };
        let verify_host_names = keys.switch(&key("hostnameVerification"))?.unwrap_or(true);
        let versions = read_versions(keys.take(&key("enabledProtocols")), keys.take(&key("protocol")))?;
        let cipher_suites = read_cipher_suites(keys.take(&key("ciphersuites")))?;
        let Some(key_store) = key_store else {
            if key_file.is_none() && trust_store.is_none() {
                return Ok(None);
            }
            return Err(SettingsError::refused(
                key("keyStore.location"),
                "TLS needs this server's certificate",
            ));
        };
        Ok(Some(Self {
            key_store,
            key_file,
            trust_store,
            client_auth,
            verify_host_names,
            versions,
            cipher_suites,
        }))
    }
}

fn read_store(keys: &mut Keys, name: &str) -> Result<Option<Store>, SettingsError> {
    if let Some(entry) = keys.take(&format!("{name}.type"))
        && !["", "PEM", "PKCS12", "JKS"].contains(&entry.value.to_ascii_uppercase().as_str())
    {
        return Err(entry.invalid("PEM, PKCS12 or JKS"));
    }
    let password = keys.secret(&format!("{name}.password"))?.unwrap_or_default();
    Ok(keys.text(&format!("{name}.location"))?.map(|path| Store { path: path.into(), password }))
}

fn read_client_auth(entry: &Entry, trust_store: Option<&Store>) -> Result<ClientAuth, SettingsError> {
    match (entry.value.to_ascii_lowercase().as_str(), trust_store) {
        ("none", _) => Ok(ClientAuth::None),
        ("want", Some(_)) => Ok(ClientAuth::Want),
        ("need", Some(_)) => Ok(ClientAuth::Need),
        ("want" | "need", None) => Err(SettingsError::refused(entry, "certificates need a trust store")),
        _ => Err(entry.invalid("need, want or none")),
    }
}

/// `protocol` names the oldest version to speak; `enabledProtocols` lists them all.
fn read_versions(
    enabled: Option<Entry>,
    protocol: Option<Entry>,
) -> Result<Vec<&'static SupportedProtocolVersion>, SettingsError> {
    let Some(entry) = enabled else {
        let newest_only = protocol.is_some_and(|entry| entry.value == "TLSv1.3");
        return Ok(if newest_only { vec![&TLS13] } else { vec![&TLS13, &TLS12] });
    };
    let known = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)];
    let listed = known.into_iter().filter(|(name, _)| entry.list().any(|item| item == *name));
    let versions: Vec<_> = listed.map(|(_, version)| version).collect();
    if versions.is_empty() { Err(entry.invalid("TLSv1.2, TLSv1.3 or both")) } else { Ok(versions) }
}

fn read_cipher_suites(entry: Option<Entry>) -> Result<Vec<SupportedCipherSuite>, SettingsError> {
    let mut suites = ALL_CIPHER_SUITES.to_vec();
    let Some(entry) = entry else { return Ok(suites) };
    suites.retain(|suite| {
        let iana_name = suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_");
        entry.list().any(|item| item == iana_name)
    });
    if suites.is_empty() {
        return Err(entry.invalid("at least one TLS 1.3 suite, or an ECDHE suite with GCM or ChaCha20"));
    }
    Ok(suites)
}
