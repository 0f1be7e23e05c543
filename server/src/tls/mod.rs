//! TLS for clients and for peers, from files that may be replaced while the server runs.

mod error;
mod stores;
mod subject;
#[cfg(test)]
mod tests;
mod verify;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use rustls::client::WebPkiServerVerifier;
use rustls::crypto::CryptoProvider;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use stores::Purpose;
pub(crate) use subject::subject;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use x509_parser::prelude::{FromDer, X509Certificate};

pub use self::error::TlsError;
use crate::settings::{ClientAuth, Store, TlsSettings};

const RELOAD_EVERY: Duration = Duration::from_secs(1);

/// Both sides of a handshake, as the files last described them.
pub(crate) struct Tls {
    settings: TlsSettings,
    current: RwLock<(TlsAcceptor, TlsConnector)>,
}

impl Tls {
    /// Loads the files, and again whenever they change, for as long as the result is kept.
    pub fn watch(settings: TlsSettings) -> Result<Arc<Self>, TlsError> {
        let mut seen = contents(&settings);
        let tls = Arc::new(Self { current: RwLock::new(configure(&settings)?), settings });
        let weak = Arc::downgrade(&tls);
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(RELOAD_EVERY);
                let Some(tls) = weak.upgrade() else { return };
                let now = contents(&tls.settings);
                if now != seen {
                    seen = now;
                    tls.reload();
                }
            }
        });
        Ok(tls)
    }

    fn reload(&self) {
        match configure(&self.settings) {
            Ok(fresh) => {
                *self.current.write() = fresh;
                tracing::info!(file = ?self.settings.key_store.path, "loaded new TLS certificates");
            }
            Err(error) => tracing::warn!(%error, "keeping the previous TLS certificates"),
        }
    }
}

impl latchd_replica::config::PeerTls for Tls {
    fn acceptor(&self) -> TlsAcceptor {
        self.current.read().0.clone()
    }

    fn connector(&self) -> TlsConnector {
        self.current.read().1.clone()
    }
}

/// Contents are compared rather than times, which a swapped symbolic link may leave unchanged.
fn contents(settings: &TlsSettings) -> [Option<Vec<u8>>; 3] {
    let trusted = settings.trust_store.as_ref().map(|store| &store.path);
    [Some(&settings.key_store.path), settings.key_file.as_ref(), trusted]
        .map(|path| std::fs::read(path?).ok())
}

fn configure(settings: &TlsSettings) -> Result<(TlsAcceptor, TlsConnector), TlsError> {
    let cipher_suites = settings.cipher_suites.clone();
    #[allow(deprecated, reason = "the provider with post-quantum key exchange needs more build tools")]
    let provider = Arc::new(CryptoProvider { cipher_suites, ..rustls::crypto::ring::default_provider() });
    let identity = Arc::new(SingleCertAndKey::from(identity(settings, &provider)?));
    let server =
        ServerConfig::builder_with_provider(provider.clone()).with_protocol_versions(&settings.versions)?;
    let client =
        ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&settings.versions)?;
    let (server, client) = match &settings.trust_store {
        Some(store) if settings.client_auth != ClientAuth::None => {
            let (clients, servers) = verifiers(store, settings.client_auth, provider)?;
            let client = if settings.verify_host_names {
                client.with_webpki_verifier(servers)
            } else {
                client.dangerous().with_custom_certificate_verifier(Arc::new(verify::AnyHostName(servers)))
            };
            (server.with_client_cert_verifier(Arc::new(clients)), client)
        }
        _ => (server.with_no_client_auth(), client.with_root_certificates(RootCertStore::empty())),
    };
    let mut server = server.with_cert_resolver(identity.clone());
    server.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    // Connections last long, so resuming saves little, and it would skip the certificate check.
    server.session_storage = Arc::new(NoServerSessionStorage {});
    server.send_tls13_tickets = 0;
    Ok((Arc::new(server).into(), Arc::new(client.with_client_cert_resolver(identity)).into()))
}

fn identity(settings: &TlsSettings, provider: &CryptoProvider) -> Result<CertifiedKey, TlsError> {
    let store = &settings.key_store;
    let mut contents = stores::read(store, Purpose::Identity)?;
    if let Some(path) = &settings.key_file {
        contents.key = stores::read(&Store { path: path.clone(), ..store.clone() }, Purpose::Identity)?.key;
    }
    let leaf = contents.certificates.first().and_then(|der| X509Certificate::from_der(der).ok());
    let (_, leaf) = leaf.ok_or_else(|| TlsError::store(store, "it holds no certificate"))?;
    let key = contents.key.ok_or_else(|| TlsError::store(store, "no private key was found for it"))?;
    let key = stores::with_public_point(&key, &leaf.public_key().subject_public_key.data).unwrap_or(key);
    let key = provider.key_provider.load_private_key(key).map_err(|cause| TlsError::store(store, cause))?;
    if key.public_key().is_some_and(|public| public.as_ref() != leaf.public_key().raw) {
        return Err(TlsError::store(store, "the private key does not belong to its first certificate"));
    }
    Ok(CertifiedKey::new(contents.certificates, key))
}

fn verifiers(
    store: &Store,
    client_auth: ClientAuth,
    provider: Arc<CryptoProvider>,
) -> Result<(verify::ClientVerifier, Arc<WebPkiServerVerifier>), TlsError> {
    let authorities = stores::read(store, Purpose::Trust)?.certificates;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities.iter().cloned());
    let roots = Arc::new(roots);
    let algorithms = provider.signature_verification_algorithms;
    let mut clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
    if client_auth == ClientAuth::Want {
        clients = clients.allow_unauthenticated();
    }
    let empty = |_| TlsError::store(store, "it holds no certificate to trust");
    let modern = clients.build().map_err(empty)?;
    let servers = WebPkiServerVerifier::builder_with_provider(roots, provider).build().map_err(empty)?;
    Ok((verify::ClientVerifier { modern, authorities, algorithms }, servers))
}
