use std::fs;
use std::os::unix::fs::PermissionsExt;

use latchd_client::ErrorKind;

use crate::harness::{Authority, Cluster, Member, Proxy, refusal, until};

/// Writes the member's two files, each in one step.
fn equip(member: &Member, authority: &Authority) {
    for (name, contents) in [("ca.pem", authority.pem()), ("own.pem", authority.issue())] {
        fs::write(member.home.join("new.pem"), contents).unwrap();
        fs::rename(member.home.join("new.pem"), member.home.join(name)).unwrap();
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
        equip(member, &old);
        spawn_with_tls(member);
    }
    cluster.leader().await;
    cluster.member(3).kill().await;
    equip(cluster.member(3), &new);
    spawn_with_tls(cluster.member(3));
    cluster.member(3).unready("TLS with").await;
    let client = cluster.builder().tls(old.client()).connect().await.unwrap();
    let guard = client.lock("/l").acquire().await.unwrap();

    cluster.members[..2].iter().for_each(|member| equip(member, &new));
    cluster.leader().await;
    for member in &cluster.members {
        let as_client_of =
            |authority: &Authority| member.builder().tls(authority.client()).cluster().unwrap();
        until(async || as_client_of(&new).status().await.is_ok()).await;
        as_client_of(&old).status().await.unwrap_err();
    }
    // Connections that were open stay so.
    client.create("/written", "").fence(guard.fence()).await.unwrap();
}

#[tokio::test]
async fn a_member_without_the_cluster_secret_is_refused_and_no_secret_is_shown() {
    const SECRET: &str = "correct-horse-battery-staple";
    let mut cluster = Cluster::start(3, &format!("latchd.clusterSecret={SECRET}\n")).await;
    cluster.member(3).kill().await;
    cluster.member(3).spawn_with(&["--cluster-secret", "wrong-horse-battery-staple"]);
    cluster.member(3).unready("do not have the same cluster secret").await;
    for member in &cluster.members {
        let shown = member.log() + &member.page("/metrics").await + &member.page("/readyz").await;
        assert!(!shown.contains("horse-battery"), "{shown}");
    }
    cluster.member(3).restart().await;
}

#[tokio::test]
async fn admin_calls_need_the_credential_on_loopback_too() {
    let mut cluster = Cluster::configure(
        2,
        "latchd.adminPassword=open-sesame\nlatchd.requireAuth=true\nlatchd.users=app:app\n",
    );
    cluster.members.iter_mut().for_each(Member::spawn);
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

#[tokio::test]
async fn with_no_credential_only_whoever_can_read_the_token_file_is_the_admin() {
    let mut node = Cluster::lone().await;
    let file = node.member(1).data_dir().join("admin.token");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let stranger = node.builder().cluster().unwrap().backup().await.map(drop);
    assert_eq!(refusal(stranger), ErrorKind::NotAdmin);
    node.run(&["backup", "file"]).await.success();

    // The token is for admin calls alone, and for the member that wrote it.
    node.run(&["create", "/private", "", "digest:ada:hash:r"]).await.success();
    node.run(&["get", "/private"]).await.failure(1, "does not give you READ");
    let proxy = Proxy::to(node.servers()).await;
    node.run(&["backup", "file", "--server", proxy.address()]).await.failure(1, "admin.token");
    fs::remove_file(file).unwrap();
    node.run(&["backup", "file"]).await.failure(1, "admin.token");
}

#[tokio::test]
async fn a_users_file_may_have_spaces_and_comments() {
    let mut node = Cluster::configure(1, "latchd.requireAuth=true\n");
    let file = node.folder.path().join("users");
    fs::write(&file, "\u{feff}# teams\r\n a : one\t\r\nb:two   # nightly\r\nc:th#ree \\#3\r\n").unwrap();
    node.member(1).spawn_with(&["--users-file", file.to_str().unwrap()]);
    for login in ["a:one", "b:two", "c:th#ree #3"] {
        node.run(&["ls", "--auth", login]).await.success();
    }
    node.run(&["ls", "--auth", "b:two   # nightly"]).await.failure(1, "wrong user or password");
}
