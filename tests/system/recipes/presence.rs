//! Groups, kept nodes and the tree cache.

use latchd_client::{EventKind, HoldState};
use rustix::process::Signal;

use crate::harness::{Cluster, Flow, Proxy, SHORT_SESSION, soon, until};

#[tokio::test]
async fn a_watcher_hears_of_joins_changes_and_departures() {
    let cluster = Cluster::lone().await;
    let _first = cluster.client().await.group("/g").join("a", "up").await.unwrap();
    let mut watch = cluster.spawn(&["group", "watch", "/g"]);
    assert_eq!(watch.line().await, "joined a up");
    let member = cluster.spawn(&["group", "join", "/g", "b", "starting"]);
    assert_eq!(watch.line().await, "joined b starting");
    cluster.run(&["group", "update", "/g", "b", "ready"]).await.success();
    assert_eq!(watch.line().await, "changed b ready");
    assert_eq!(cluster.run(&["group", "list", "/g"]).await.success(), "a up\nb ready\n");
    member.signal(Signal::TERM);
    assert_eq!(watch.line().await, "left b ready");
}

#[tokio::test]
async fn a_member_and_a_kept_node_come_back_after_an_expiry() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let (client, shaky) =
        (cluster.client().await, proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap());
    let has =
        async |path, data: &str| client.get(path).await.is_ok_and(|node| node.bytes() == data.as_bytes());
    let (member, node) =
        (shaky.group("/g").join("a", "old").await.unwrap(), shaky.keep_node("/k/n", "old").await.unwrap());
    member.update("new").await.unwrap();
    node.set("new").await.unwrap();
    proxy.set(Flow::Cut);
    until(async || !has("/g/a", "new").await && !has("/k/n", "new").await).await;
    proxy.set(Flow::Open);
    until(async || has("/g/a", "new").await && has("/k/n", "new").await && member.state() == HoldState::Held)
        .await;

    until(async || client.delete("/k/n").await.is_ok()).await;
    until(async || has("/k/n", "new").await).await;
    drop(node);
    until(async || !has("/k/n", "new").await).await;
}

#[tokio::test]
async fn a_tree_cache_is_right_after_a_gap_that_no_history_covers() {
    let mut cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let client = cluster.client().await;
    for path in ["/t/gone/below", "/t/set", "/t/same"] {
        client.create(path, "old").parents().await.unwrap();
    }
    let cache = proxy.builder().connect().await.unwrap().tree_cache("/t").await.unwrap();
    assert_eq!(cache.children("/t"), ["gone", "same", "set"]);
    let mut updates = cache.updates();

    proxy.set(Flow::Cut);
    client.delete("/t/gone").recursive().await.unwrap();
    client.set("/t/set", "new").await.unwrap();
    client.create("/filler", "").await.unwrap();
    for _ in 0..20 {
        client.set("/filler", vec![0; 1 << 20]).await.unwrap();
    }
    cluster.member(1).restart().await;
    assert_eq!(cache.get("/t/set").unwrap().bytes(), b"old");
    proxy.set(Flow::Open);
    let events = soon(updates.recv()).await.unwrap();
    let told: Vec<_> = events.iter().map(|event| (event.kind(), event.path.as_str())).collect();
    assert_eq!(
        told,
        [
            (EventKind::Deleted, "/t/gone/below"),
            (EventKind::Deleted, "/t/gone"),
            (EventKind::Changed, "/t/set")
        ]
    );

    soon(client.create("/t/late", "")).await.unwrap();
    soon(cache.wait_for(|nodes| nodes.contains_key("/t/late"))).await.unwrap();
    assert_eq!(cache.children("/t"), ["late", "same", "set"]);
}
