use std::fs;

use latchd_client::Tls;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::harness::{Cluster, Member, until};

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate for loopback, with its key.
    fn issue(&self) -> String {
        let (params, key) =
            (CertificateParams::new(["127.0.0.1".to_owned()]).unwrap(), KeyPair::generate().unwrap());
        params.signed_by(&key, &self.0).unwrap().pem() + &key.serialize_pem()
    }

    fn client(&self) -> Tls {
        let identity = self.issue();
        Tls::new(self.0.pem()).identity(&identity, &identity)
    }

    /// Writes the member's two files, each in one step.
    fn equip(&self, member: &Member, trusted: &[&Self]) {
        let authorities = trusted.iter().map(|authority| authority.0.pem()).collect();
        for (name, contents) in [("ca.pem", authorities), ("own.pem", self.issue())] {
            fs::write(member.home.join("new.pem"), contents).unwrap();
            fs::rename(member.home.join("new.pem"), member.home.join(name)).unwrap();
        }
    }
}

fn spawn_with_tls(member: &mut Member) {
    let [own, ca] = ["own.pem", "ca.pem"].map(|name| member.home.join(name).display().to_string());
    let clients = ["--server-cert", &own, "--client-ca", &ca, "--allow-plaintext"];
    member.spawn_with(&[&clients[..], &["--peer-cert", &own, "--peer-ca", &ca]].concat());
}

#[tokio::test]
async fn certificates_of_peers_and_clients_are_replaced_without_a_restart() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let mut cluster = Cluster::configure(3, "");
    for member in &mut cluster.members {
        let authority = if member.id == 3 { &new } else { &old };
        authority.equip(member, &[authority]);
        spawn_with_tls(member);
    }
    cluster.member(3).unready("TLS with").await;
    let client = cluster.builder().tls(old.client()).connect().await.unwrap();
    let guard = client.lock("/l").acquire().await.unwrap();

    cluster.members[..2].iter().for_each(|member| new.equip(member, &[&new]));
    cluster.leader().await;
    for member in &cluster.members {
        let as_client_of = |authority: &Authority| {
            member.builder(latchd_client::Builder::in_order).tls(authority.client()).cluster().unwrap()
        };
        until(async || as_client_of(&new).status().await.is_ok()).await;
        as_client_of(&old).status().await.unwrap_err();
    }
    // Connections that were open stay so.
    client.create("/written", "").fence(guard.fence()).await.unwrap();
}

#[tokio::test]
async fn a_member_without_the_cluster_secret_is_refused_and_no_secret_is_shown() {
    const SECRET: &str = "correct-horse-battery-staple";
    let mut cluster = Cluster::configure(3, &format!("latchd.clusterSecret={SECRET}\n"));
    cluster.members[..2].iter_mut().for_each(Member::spawn);
    cluster.leader().await;
    cluster.member(3).spawn_with(&["--cluster-secret", "wrong-horse-battery-staple"]);
    cluster.member(3).unready("do not have the same cluster secret").await;
    for member in &cluster.members {
        let shown = member.log() + &member.page("/metrics").await + &member.page("/readyz").await;
        assert!(!shown.contains("horse-battery"), "{shown}");
    }
    cluster.member(3).restart().await;
}

#[tokio::test]
async fn admin_calls_need_the_credential_where_a_member_listens_beyond_loopback() {
    let mut cluster = Cluster::configure(
        2,
        "latchd.adminPassword=open-sesame\nlatchd.requireAuth=true\nlatchd.users=app:app\n",
    );
    for member in &mut cluster.members {
        member.spawn_with(&["--listen", &format!("0.0.0.0:{}", member.port.number)]);
    }
    cluster.leader().await;
    cluster.run(&["cluster", "status"]).await.failure(1, "requires every client to log in");
    cluster.run(&["cluster", "status", "--auth", "app:app"]).await.success();
    for call in [
        &["cluster", "remove", "2"][..],
        &["cluster", "promote", "2"],
        &["cluster", "transfer-leader"],
        &["backup", "file"],
    ] {
        cluster.run(&[call, &["--auth", "app:app"]].concat()).await.failure(1, "this is an admin call");
    }
    cluster.run(&["backup", "file", "--auth", "super:guess"]).await.failure(1, "wrong user or password");
    cluster.run(&["backup", "file", "--auth", "super:open-sesame"]).await.success();
    cluster.run(&["cluster", "transfer-leader", "--auth", "super:open-sesame"]).await.success();
    assert!(cluster.members.iter().all(|member| !member.log().contains("open-sesame")));
}
