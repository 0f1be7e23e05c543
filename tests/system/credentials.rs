//! The client and the command line, with TLS and with logins that the server demands.

use std::fs;
use std::time::Duration;

use latchd_client::ErrorKind::{AuthFailed, AuthRequired, Unavailable};
use latchd_client::Tls;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::harness::{Cluster, refusal};

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "authority");
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// A certificate and its key, in one PEM text.
fn identity(authority: &CertifiedIssuer<'_, KeyPair>, name: &str) -> String {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, authority).unwrap();
    certificate.pem() + &key.serialize_pem()
}

#[tokio::test]
async fn mutual_tls_needs_both_sides_to_be_trusted() {
    let mut cluster = Cluster::configure(1, "");
    let (ours, theirs) = (authority(), authority());
    let file = |name: &str, pem: String| {
        let path = cluster.folder.path().join(name);
        fs::write(&path, pem).unwrap();
        path.display().to_string()
    };
    let own = identity(&ours, "client");
    let (ca, server) = (file("ca.pem", ours.pem()), file("server.pem", identity(&ours, "127.0.0.1")));
    let cert = file("client.pem", own.clone());
    cluster.member(1).spawn_with(&["--server-cert", &server, "--client-ca", &ca]);

    let trusted = Tls::new(ours.pem()).identity(&own, &own);
    let client = cluster.builder().tls(trusted.clone()).connect().await.unwrap();
    client.create("/a", "over TLS").await.unwrap();
    assert_eq!(cluster.run(&["get", "/a", "--cacert", &ca, "--cert", &cert]).await.success(), "over TLS");
    cluster.run(&["get", "/a", "--cacert", "1/zoo.cfg"]).await.failure(1, "is not a PEM file");

    let hasty = || cluster.builder().connect_timeout(Duration::ZERO);
    assert_eq!(refusal(hasty().connect().await), Unavailable);
    for tls in
        [Tls::new(ours.pem()), Tls::new(theirs.pem()).identity(&own, &own), trusted.server_name("other")]
    {
        assert_eq!(refusal(hasty().tls(tls).connect().await), Unavailable);
    }
}

#[tokio::test]
async fn a_missing_or_wrong_login_fails_at_once() {
    let cluster = Cluster::start(1, "latchd.requireAuth=true\nlatchd.adminPassword=a long password").await;
    assert_eq!(refusal(cluster.builder().connect().await), AuthRequired);
    let wrong = refusal(cluster.builder().digest("super", "guess").connect().await);
    assert!(matches!(wrong, AuthFailed | AuthRequired), "{wrong:?}");
    cluster.run(&["create", "/a", "--auth", "super:a long password"]).await.success();
}
