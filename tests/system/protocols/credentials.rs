//! The client and the command line, with TLS and with logins that the server demands.

use std::fs;
use std::time::Duration;

use latchd_client::ErrorKind::{AuthFailed, AuthRequired, Unavailable};
use latchd_client::Tls;

use crate::harness::{Authority, Cluster, refusal};

#[tokio::test]
async fn mutual_tls_needs_both_sides_to_be_trusted() {
    let mut cluster = Cluster::configure(1, "");
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    let file = |name: &str, pem: String| {
        let path = cluster.folder.path().join(name);
        fs::write(&path, pem).unwrap();
        path.display().to_string()
    };
    let own = ours.issue();
    let (ca, server) = (file("ca.pem", ours.pem()), file("server.pem", ours.issue()));
    let cert = file("client.pem", own.clone());
    cluster.member(1).spawn_with(&["--server-cert", &server, "--client-ca", &ca]);

    let trusted = ours.client();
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
