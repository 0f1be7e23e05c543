use std::path::Path;
use std::time::SystemTime;

use latchd_replica::config::PeerTls;
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::*;
use crate::settings::{ServeArgs, Settings};

const PASSWORD: &str = "changeit";

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn issue(&self, name: &str) -> (Certificate, KeyPair) {
        let mut params = CertificateParams::new(["localhost".to_owned()]).unwrap();
        params.distinguished_name = rcgen::DistinguishedName::new();
        params.distinguished_name.push(DnType::OrganizationName, "Shop, Inc");
        params.distinguished_name.push(DnType::CommonName, name);
        let key = KeyPair::generate().unwrap();
        (params.signed_by(&key, &self.0).unwrap(), key)
    }

    fn pem(&self, name: &str) -> Vec<u8> {
        let (certificate, key) = self.issue(name);
        (key.serialize_pem() + &certificate.pem()).into_bytes()
    }

    fn pkcs12(&self, name: &str) -> Vec<u8> {
        let (certificate, key) = self.issue(name);
        let key = p12_keystore::PrivateKey::from_der(&key.serialize_der()).unwrap();
        let certificate = p12_keystore::Certificate::from_der(certificate.der()).unwrap();
        let chain = p12_keystore::PrivateKeyChain::new(vec![1], key, [certificate]);
        let mut store = p12_keystore::KeyStore::new();
        store.add_entry(name, p12_keystore::KeyStoreEntry::PrivateKeyChain(chain));
        store.writer(PASSWORD).encryption_iterations(8).mac_iterations(8).write().unwrap()
    }

    fn jks(&self, name: &str) -> Vec<u8> {
        let (certificate, key) = self.issue(name);
        let entry = jks::PrivateKeyEntry {
            creation_time: SystemTime::now(),
            private_key: key.serialize_der(),
            certificate_chain: vec![jks::Certificate {
                cert_type: "X509".into(),
                content: certificate.der().to_vec(),
            }],
        };
        let mut store = jks::KeyStore::new();
        store.set_private_key_entry(name, entry, PASSWORD.as_bytes()).unwrap();
        let mut bytes = Vec::new();
        store.store(&mut bytes, PASSWORD.as_bytes()).unwrap();
        bytes
    }

    /// A member that trusts this authority and shows what `key_store` holds.
    fn member(&self, folder: &Path, name: &str, key_store: &[u8], set: &str) -> Result<Arc<Tls>, TlsError> {
        let write = |name: String, bytes: &[u8]| {
            std::fs::write(folder.join(&name), bytes).unwrap();
            Some(folder.join(name).display().to_string())
        };
        let args = ServeArgs {
            peer_cert: write(name.to_owned(), key_store),
            peer_ca: write(format!("{name}.ca"), self.0.pem().as_bytes()),
            set: vec![format!("ssl.quorum.keyStore.password={PASSWORD}"), set.to_owned()],
            ..ServeArgs::default()
        };
        Tls::watch(Settings::load(&args).unwrap().peer_tls.unwrap())
    }
}

/// The subject that the server sees, if the handshake succeeds.
async fn handshake(client: &Tls, host: &'static str, server: &Tls) -> Option<String> {
    let (near, far) = tokio::io::duplex(1 << 16);
    let connecting = client.connector().connect(host.try_into().unwrap(), near);
    let (connected, accepted) = tokio::join!(connecting, server.acceptor().accept(far));
    connected.ok()?;
    subject(accepted.ok()?.get_ref().1.peer_certificates()?.first()?)
}

#[tokio::test]
async fn every_kind_of_store_gives_an_identity() {
    let folder = tempfile::tempdir().unwrap();
    let authority = Authority::new();
    let server = authority.member(folder.path(), "server", &authority.pem("server"), "").unwrap();
    for store in [authority.pem("app"), authority.pkcs12("app"), authority.jks("app")] {
        let client = authority.member(folder.path(), "client", &store, "").unwrap();
        assert_eq!(handshake(&client, "localhost", &server).await.unwrap(), r"CN=app,O=Shop\, Inc");
    }
}

#[tokio::test]
async fn a_wrong_password_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let authority = Authority::new();
    for store in [authority.pkcs12("app"), authority.jks("app")] {
        let wrong = authority.member(folder.path(), "keys", &store, "ssl.quorum.keyStore.password=hunter2");
        let message = wrong.err().unwrap().to_string();
        assert!(message.contains("keys") && message.contains("password") && !message.contains("hunter2"));
    }
}

#[tokio::test]
async fn the_host_name_check_can_be_waived_but_not_the_chain() {
    let folder = tempfile::tempdir().unwrap();
    let authority = Authority::new();
    let stranger = Authority::new();
    let member = |name, store: Vec<u8>, set| authority.member(folder.path(), name, &store, set).unwrap();
    let strict = member("strict", authority.pem("strict"), "");
    let lax = member("lax", authority.pem("lax"), "ssl.quorum.hostnameVerification=false");
    let outsider = member("outsider", stranger.pem("outsider"), "");
    assert!(handshake(&strict, "elsewhere", &lax).await.is_none());
    assert!(handshake(&lax, "elsewhere", &strict).await.is_some());
    assert!(handshake(&lax, "elsewhere", &outsider).await.is_none());
    assert!(handshake(&outsider, "localhost", &lax).await.is_none());
}

#[tokio::test]
async fn a_replaced_certificate_is_used_and_a_broken_one_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let authority = Authority::new();
    let tls = authority.member(folder.path(), "keys", &authority.pem("old"), "").unwrap();
    std::fs::write(folder.path().join("keys"), "half written").unwrap();
    tls.reload();
    assert!(handshake(&tls, "localhost", &tls).await.unwrap().starts_with("CN=old"));
    std::fs::write(folder.path().join("keys"), authority.pem("new")).unwrap();
    let replaced = async {
        while !handshake(&tls, "localhost", &tls).await.unwrap().starts_with("CN=new") {
            tokio::time::sleep(RELOAD_EVERY / 10).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), replaced).await.unwrap();
}
