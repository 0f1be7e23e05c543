//! The cluster's side of an import. `tests/zookeeper` runs the command against a real ZooKeeper.

use latchd_client::proto::import_request::Part;
use latchd_client::proto::{ImportedNode, ImportedNodes};
use latchd_client::{Acl, Import, Result};

use crate::harness::{Cluster, patient, soon, until};

fn nodes(nodes: &[(&str, &str)]) -> ImportedNodes {
    let node = |&(path, data): &(&str, &str)| ImportedNode {
        path: path.into(),
        data: Some(data.into()),
        acl: Acl::open().into(),
        stat: None,
    };
    ImportedNodes { nodes: nodes.iter().map(node).collect() }
}

async fn copying(cluster: &Cluster, servers: &str) -> Import {
    // Each member has a token of its own.
    let member = cluster.members.iter().find(|member| member.address() == servers).unwrap();
    let (user, password) = member.admin_login();
    let admin = patient(servers).digest(&user, &password).cluster().unwrap();
    let mut import = admin.import().await.unwrap();
    import.send(Part::Copy(nodes(&[("/a", "1"), ("/a/b", "2")]))).await.unwrap();
    until(async || cluster.status().await.sessions > 0).await;
    import
}

async fn verify_and_finish(mut import: Import, seen: &[(&str, &str)]) -> Result<u64> {
    import.send(Part::Verify(nodes(seen))).await?;
    Ok(import.finish(500_000_000 << 32).await?.zxid)
}

#[tokio::test]
async fn a_source_that_has_changed_fails_the_verification() {
    let node = Cluster::lone().await;
    for (seen, says) in [
        (&[("/a", "1"), ("/a/b", "changed")][..], "/a/b is new or has changed"),
        (&[("/a", "1"), ("/a/c", "2")], "/a/c is new or has changed"),
        (&[("/a", "1")], "2 znodes were copied, and it has 1"),
    ] {
        let error = verify_and_finish(copying(&node, &node.servers()).await, seen).await.unwrap_err();
        assert!(error.to_string().contains(says), "{error}");
        assert_eq!(node.run(&["ls"]).await.success(), "zookeeper\n");
    }
}

#[tokio::test]
async fn a_write_during_an_import_is_kept_and_stops_it() {
    let node = Cluster::lone().await;
    let import = copying(&node, &node.servers()).await;
    node.run(&["create", "/early"]).await.success();
    assert!(import.finish(0).await.unwrap_err().to_string().contains("this one has /early"));
    assert_eq!(node.run(&["ls"]).await.success(), "early\nzookeeper\n");
}

#[tokio::test]
async fn an_import_outlasts_the_leader() {
    let mut cluster = Cluster::start(3, "").await;
    let leader = cluster.leader().await;
    let follower = cluster.member(leader % 3 + 1).address();
    let import = copying(&cluster, &follower).await;
    cluster.member(leader).kill().await;
    assert_eq!(verify_and_finish(import, &[("/a", "1"), ("/a/b", "2")]).await, Ok(500_000_001 << 32));
    let client = cluster.client().await;
    assert_eq!(client.get("/a/b").await.unwrap().bytes(), b"2");
    assert!(soon(client.lock("/l").acquire()).await.unwrap().token() > 500_000_001 << 32);
}

#[tokio::test]
async fn the_command_says_when_it_has_no_source() {
    let (node, nobody) = (Cluster::lone().await, Cluster::configure(1, ""));
    node.run(&["import", "--from", &nobody.servers()]).await.failure(1, "cannot reach ZooKeeper");
    node.run(&["import", "--from", &format!("{}/app", node.servers())]).await.failure(1, "no chroot");
}
