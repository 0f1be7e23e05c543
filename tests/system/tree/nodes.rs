//! The Tree service, through the Rust client.

use std::time::Duration;

use latchd_client::ErrorKind::*;
use latchd_client::{Client, Outcome};

use crate::harness::{Cluster, refusal, soon, until};

#[tokio::test]
async fn stat_follows_each_kind_of_change() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let born = client.create("/a", "one").await.unwrap().stat;
    assert_eq!((born.mzxid, born.pzxid, born.mtime_ms), (born.czxid, born.czxid, born.ctime_ms));
    assert_eq!((born.version, born.data_length, born.ephemeral_owner), (0, 3, 0));

    let set = client.set("/a", "second").await.unwrap();
    assert!(set.mzxid > born.czxid);
    assert_eq!((set.czxid, set.pzxid, set.version, set.data_length), (born.czxid, born.pzxid, 1, 6));

    let child = client.create("/a/b", "").await.unwrap().stat;
    let parent = client.get("/a").await.unwrap();
    assert_eq!(parent.bytes(), b"second");
    assert_eq!((parent.stat.pzxid, parent.stat.cversion, parent.stat.num_children), (child.czxid, 1, 1));

    client.delete("/a/b").await.unwrap();
    let parent = client.exists("/a").local().await.unwrap().unwrap();
    assert_eq!((parent.mzxid, parent.cversion, parent.num_children), (set.mzxid, 2, 0));
    assert!(parent.pzxid > child.czxid && client.sync().await.unwrap() >= parent.pzxid);
    assert_eq!(client.exists("/a/b").await.unwrap(), None);
}

#[tokio::test]
async fn each_refusal_names_its_cause() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    client.create("/a/b", "").parents().await.unwrap();
    client.create("/e", "").ephemeral().await.unwrap();

    assert_eq!(refusal(client.create("/a", "").await), NodeExists);
    assert_eq!(refusal(client.create("/x/y", "").await), NoNode);
    assert_eq!(refusal(client.create("/e/child", "").await), NoChildrenForEphemerals);
    assert_eq!(refusal(client.delete("/a").await), NotEmpty);
    assert_eq!(refusal(client.delete("/a/b").version(3).await), BadVersion);
    assert_eq!(refusal(client.set("/a", "").version(3).await), BadVersion);
    let missing = client.get("/missing").await.unwrap_err();
    assert_eq!((missing.kind(), missing.outcome()), (NoNode, Outcome::Rejected));
    assert!(missing.to_string().contains("/missing"), "{missing}");
    assert_eq!(client.set("/a", "").version(0).await.unwrap().version, 1);
}

#[tokio::test]
async fn null_differs_from_empty_and_a_full_mebibyte_fits() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    client.create("/null", "").null_data().await.unwrap();
    client.create("/empty", "").await.unwrap();
    client.create("/full", vec![7; 1 << 20]).await.unwrap();
    assert_eq!(client.get("/null").await.unwrap().data, None);
    assert_eq!(client.get("/empty").await.unwrap().data, Some(Vec::new()));
    assert!(client.get("/full").await.unwrap().data == Some(vec![7; 1 << 20]));
}

#[tokio::test]
async fn sequences_are_counted_by_the_parent() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let first = client.create("/q/a-", "").parents().sequential().await.unwrap();
    let second = client.create("/q/b-", "").sequential().ephemeral().await.unwrap();
    assert_eq!([first.path, second.path], ["/q/a-0000000000", "/q/b-0000000001"]);
}

#[tokio::test]
async fn ephemerals_go_when_the_client_is_closed_or_dropped() {
    let cluster = Cluster::lone().await;
    let (observer, closed, dropped) =
        (cluster.client().await, cluster.client().await, cluster.client().await);
    let owner = closed.create("/closed", "").ephemeral().await.unwrap().stat.ephemeral_owner;
    assert_eq!(Some(owner), closed.session_id());
    dropped.create("/dropped", "").ephemeral().await.unwrap();

    closed.close().await.unwrap();
    assert_eq!(observer.exists("/closed").await.unwrap(), None);
    assert_eq!(refusal(closed.get("/").await), Closed);
    drop(dropped);
    gone(&observer, "/dropped").await;
}

#[tokio::test]
async fn containers_and_ttl_nodes_go_once_they_are_empty() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let ttl = Duration::from_millis(50);
    let family =
        client.transaction().then(client.create("/kept", "").ttl(ttl)).then(client.create("/kept/child", ""));
    family.await.unwrap();
    client.create("/ttl", "").ttl(ttl).await.unwrap();
    client.create("/box", "").container().await.unwrap();
    client.create("/box/item", "").await.unwrap();
    client.delete("/box/item").await.unwrap();

    gone(&client, "/ttl").await;
    gone(&client, "/box").await;
    assert!(client.exists("/kept").await.unwrap().is_some());
}

#[tokio::test]
async fn lists_are_paged_and_recursive_and_so_are_deletes() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    for path in ["/t/b/y", "/t/a", "/t/b/x", "/t/b-", "/t/c"] {
        client.create(path, "").parents().await.unwrap();
    }
    assert_eq!(client.children("/t").await.unwrap(), ["a", "b", "b-", "c"]);

    let (mut names, mut next) = (Vec::new(), Some(String::new()));
    while let Some(after) = next {
        let page = client.list("/t").recursive().limit(2).after(after).await.unwrap();
        assert!(page.names.len() <= 2);
        names.extend(page.names);
        next = page.next;
    }
    assert_eq!(names, ["a", "b", "b/x", "b/y", "b-", "c"]);

    client.delete("/t").recursive().await.unwrap();
    assert_eq!(client.exists("/t").await.unwrap(), None);
}

#[tokio::test]
async fn a_transaction_applies_whole_or_not_at_all() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    client.create("/a", "old").await.unwrap();
    let writes =
        || client.transaction().then(client.set("/a", "new")).then(client.create("/b-", "").sequential());

    assert_eq!(refusal(writes().check_absent("/a").await), NodeExists);
    assert_eq!(refusal(writes().check_exists("/missing").await), NoNode);
    assert_eq!(refusal(writes().check_version("/a", 0).await), BadVersion);
    assert_eq!(client.get("/a").await.unwrap().bytes(), b"old");

    let done = writes().check_version("/a", 1).await.unwrap();
    assert_eq!(done.results.len(), 3);
    assert_eq!(client.get(&done.results[1].path).await.unwrap().stat.czxid, done.zxid);
    assert_eq!(client.get("/a").await.unwrap().stat.mzxid, done.zxid);
}

#[tokio::test]
async fn more_calls_than_the_window_holds_apply_in_order() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    client.create("/n", "").await.unwrap();
    let pair = |version| (client.set("/n", "").version(version).send(), client.get("/n").send());
    let calls: Vec<_> = (0..3000).map(pair).collect();
    for (version, (write, read)) in (1..).zip(calls) {
        assert_eq!(soon(write).await.unwrap().version, version);
        assert_eq!(soon(read).await.unwrap().stat.version, version);
    }
}

#[tokio::test]
async fn a_child_list_longer_than_a_page_is_read_whole() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let names: Vec<_> = (0..10_050).map(|index| format!("{index:05}")).collect();
    let creates: Vec<_> =
        names.iter().map(|name| client.create(format!("/wide/{name}"), "").parents().send()).collect();
    for create in creates {
        soon(create).await.unwrap();
    }
    assert!(client.children("/wide").await.unwrap() == names);
}

async fn gone(client: &Client, path: &str) {
    until(async || client.exists(path).await.unwrap().is_none()).await;
}
