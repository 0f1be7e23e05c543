//! Watches: order, resuming, and consumers that lag.

use latchd_client::EventKind::{self, Changed, ChildrenChanged, Created, Deleted};
use latchd_client::{Changes, Subscription};

use crate::harness::{Cluster, Flow, Proxy, SHORT_SESSION, soon, until};

/// The next `count` events, none of which may come by way of a reset.
async fn events(updates: &mut Subscription<Changes>, count: usize) -> Vec<(EventKind, String, String)> {
    let mut events = Vec::new();
    while events.len() < count {
        let changes = soon(updates.next()).await.unwrap();
        assert!(!changes.reset);
        for event in changes.events {
            events.push((event.kind(), event.path.clone(), String::from_utf8_lossy(event.data()).into()));
        }
    }
    events
}

fn event(kind: EventKind, path: &str, data: impl ToString) -> (EventKind, String, String) {
    (kind, path.to_owned(), data.to_string())
}

#[tokio::test]
async fn a_recursive_watch_gives_the_state_and_then_each_change() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    client.create("/w/old", "0").parents().await.unwrap();
    let mut updates = client.watch("/w").recursive().start().await.unwrap();
    let state = updates.next().await.unwrap();
    assert!(state.reset);
    assert_eq!(state.events.iter().map(|event| &event.path).collect::<Vec<_>>(), ["/w", "/w/old"]);

    client.create("/w/new", "1").await.unwrap();
    client.create("/wide", "not below /w").await.unwrap();
    client.set("/w/new", "2").await.unwrap();
    client.delete("/w/old").await.unwrap();
    let expected = [event(Created, "/w/new", 1), event(Changed, "/w/new", 2), event(Deleted, "/w/old", "")];
    assert_eq!(events(&mut updates, 3).await, expected);
}

#[tokio::test]
async fn one_shot_watches_fire_for_data_and_for_children() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let mut absent = client.watch_once("/a").await.unwrap();
    assert_eq!(absent.node, None);
    client.create("/a/b", "").parents().await.unwrap();
    assert_eq!(soon(absent.changed()).await.unwrap().kind(), Created);

    let (mut data, mut children) =
        (client.watch_once("/a").await.unwrap(), client.watch_children_once("/a").await.unwrap());
    assert_eq!(children.children, ["b"]);
    client.create("/a/c", "").await.unwrap();
    client.set("/a", "new").await.unwrap();
    assert_eq!(soon(children.changed()).await.unwrap().kind(), ChildrenChanged);
    let change = soon(data.changed()).await.unwrap();
    assert_eq!((change.kind(), change.data()), (Changed, &b"new"[..]));
}

#[tokio::test]
async fn a_new_watch_resumes_from_a_zxid() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let seen = client.create("/a", "0").await.unwrap().stat.czxid;
    client.set("/a", "1").await.unwrap();
    client.set("/a", "2").await.unwrap();
    let mut updates = soon(client.watch("/a").after(seen).start()).await.unwrap();
    assert_eq!(events(&mut updates, 2).await, [event(Changed, "/a", 1), event(Changed, "/a", 2)]);

    let mut idle = soon(client.watch("/a").after(client.sync().await.unwrap()).start()).await.unwrap();
    client.set("/a", "3").await.unwrap();
    assert_eq!(events(&mut idle, 1).await, [event(Changed, "/a", 3)]);
}

#[tokio::test]
async fn changes_during_reconnects_arrive_once_and_in_order() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let (writer, watcher) = (cluster.client().await, proxy.builder().connect().await.unwrap());
    writer.create("/a", "").await.unwrap();
    let mut updates = watcher.watch("/a").changes_only().start().await.unwrap();
    let mut once = watcher.watch_once("/a").await.unwrap();

    let flows = [Flow::Cut, Flow::Open, Flow::Stalled, Flow::Open].into_iter().cycle();
    for (value, flow) in (0..40).zip(flows) {
        proxy.set(flow);
        writer.set("/a", value.to_string()).await.unwrap();
        proxy.reset();
        soon(watcher.sync()).await.unwrap();
    }
    assert_eq!(
        events(&mut updates, 40).await,
        (0..40).map(|value| event(Changed, "/a", value)).collect::<Vec<_>>()
    );
    assert_eq!(soon(once.changed()).await.unwrap().kind(), Changed);
}

#[tokio::test]
async fn a_watch_goes_on_in_the_next_session() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let watcher = proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap();
    let mut updates = watcher.watch("/a").changes_only().start().await.unwrap();
    proxy.set(Flow::Cut);
    cluster.client().await.create("/a", "missed").await.unwrap();
    until(async || watcher.session_id().is_none()).await;
    proxy.set(Flow::Open);
    assert_eq!(events(&mut updates, 1).await, [event(Created, "/a", "missed")]);
}

#[tokio::test]
async fn a_consumer_that_lags_stalls_nothing_and_has_no_silent_gap() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    client.create("/a", "").await.unwrap();
    let mut updates = client.watch("/a").changes_only().start().await.unwrap();
    for _ in 0..48 {
        soon(client.set("/a", vec![0; 512 << 10])).await.unwrap();
    }

    let mut version = 0;
    while version < 48 {
        let changes = soon(updates.next()).await.unwrap();
        for event in changes.events {
            let next = event.stat.unwrap().version;
            assert!(
                next == version + 1 || (changes.reset && next > version),
                "version {next} after {version}"
            );
            version = next;
        }
    }
}

#[tokio::test]
async fn a_state_too_large_for_one_message_arrives_as_one_update() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    for index in 0..20 {
        client.create(format!("/big/{index}"), vec![0; 1 << 20]).parents().await.unwrap();
    }
    let mut updates = soon(client.watch("/big").recursive().start()).await.unwrap();
    assert_eq!(updates.next().await.unwrap().events.len(), 21);
}
