//! The commands on znodes.

use serde_json::json;

use crate::harness::Cluster;

#[tokio::test]
async fn nodes_are_created_read_changed_listed_and_deleted() {
    let cluster = Cluster::lone().await;
    assert_eq!(cluster.run(&["create", "-p", "/a/b", "one"]).await.success(), "/a/b\n");
    assert_eq!(cluster.run(&["create", "-s", "/a/b/n-"]).await.success(), "/a/b/n-0000000000\n");
    assert_eq!(cluster.run(&["get", "/a/b"]).await.success(), "one");
    assert_eq!(cluster.run(&["set", "/a/b", "-1", "--version", "0"]).await.success(), "");
    cluster.run(&["set", "/a/b", "late", "--version", "0"]).await.failure(1, "version");

    assert!(cluster.run(&["stat", "/a/b"]).await.success().contains("\nversion = 1\n"));
    let node = cluster.run(&["--json", "get", "/a/b"]).await.json();
    assert_eq!((&node["data"], &node["stat"]["num_children"]), (&json!("-1"), &json!(1)));
    assert!(
        cluster.run(&["sync", "/", "--json"]).await.json()["zxid"].as_u64() >= node["stat"]["mzxid"].as_u64()
    );
    assert_eq!(cluster.run(&["ls", "/a"]).await.success(), "b\n");
    assert_eq!(cluster.run(&["ls", "-R", "/a", "--json"]).await.json(), json!(["/a/b", "/a/b/n-0000000000"]));

    cluster.run(&["delete", "/a"]).await.failure(1, "children");
    cluster.run(&["delete", "-R", "/a"]).await.success();
    cluster.run(&["stat", "/a"]).await.failure(1, "/a");
}

#[tokio::test]
async fn piped_values_are_exact() {
    let cluster = Cluster::lone().await;
    let bytes: Vec<u8> = (0..=255).collect();
    let mut create = cluster.spawn(&["create", "/a", "--file", "-"]);
    create.write(&bytes).await;
    create.finish().await.success();
    assert_eq!(cluster.run(&["get", "/a"]).await.stdout, bytes);
    assert!(
        cluster.run(&["get", "/a", "--json"]).await.json()["data_base64"]
            .as_str()
            .unwrap()
            .starts_with("AAECAwQF")
    );
}

#[tokio::test]
async fn acls_are_set_shown_and_obeyed() {
    let cluster = Cluster::lone().await;
    cluster.run(&["create", "/a", "secret", "--acl", "creator-only", "--auth", "ada:pw"]).await.success();
    cluster.run(&["get", "/a"]).await.failure(1, "/a");
    assert!(cluster.run(&["get-acl", "/a", "--auth", "ada:pw"]).await.success().starts_with("digest:ada:"));

    cluster.run(&["set-acl", "/a", "world:anyone:r,ip:::1:wa", "--auth", "ada:pw"]).await.success();
    assert_eq!(cluster.run(&["get-acl", "/a"]).await.success(), "world:anyone:r,ip:::1:wa\n");
    assert_eq!(cluster.run(&["get", "/a"]).await.success(), "secret");
}

#[tokio::test]
async fn watch_prints_a_line_an_event_and_resumes() {
    let cluster = Cluster::lone().await;
    let mut watch = cluster.spawn(&["watch", "-R", "/a"]);
    assert!(watch.line().await.ends_with(" reset"));
    cluster.run(&["create", "/a", "two\nlines \x1b[2J"]).await.success();
    let line = watch.line().await;
    let (zxid, event) = line.split_once(' ').unwrap();
    assert_eq!(event, r"created /a two\nlines \u{1b}[2J");

    cluster.run(&["delete", "/a"]).await.success();
    assert!(cluster.spawn(&["watch", "/a", "--after", zxid]).line().await.ends_with(" deleted /a"));
}
