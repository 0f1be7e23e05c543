//! A watcher that stops reading pays for the events that wait for it, and no other does.

use latchd_client::Acl;
use latchd_proto::v1::WatchRequest;

use super::{capped, under};
use crate::harness::h2::{Connection, framed};
use crate::harness::wire::{self, Wire};
use crate::harness::{soon, until};

#[tokio::test]
async fn those_stuck_inside_large_writes_cost_a_healthy_one_no_event() {
    let node = under(&format!("--data={}", 256 << 20)).await;
    let mut writer = Wire::open(&node.servers()).await;
    let path = format!("/{:a>900}", "");
    for path in [&path, "/b"] {
        assert_eq!(writer.call(&wire::create(path, 0)).await, 0);
    }
    let large =
        wire::multi(14, vec![(5, [wire::sized(&path), wire::sized(""), wire::int(-1)].concat()); 2000]);
    let mut stuck = Vec::new();
    for _ in 0..14 {
        let mut watcher = Wire::open(&node.servers()).await;
        assert_eq!(watcher.call(&wire::add_watch(&path, true)).await, 0);
        stuck.push(watcher);
        assert_eq!(writer.call_multi(&large).await, 0);
    }

    let mut healthy = Wire::open(&node.servers()).await;
    assert_eq!(healthy.call(&wire::add_watch("/b", true)).await, 0);
    writer.send(&wire::set("/b", "").repeat(10)).await;
    for _ in 0..10 {
        assert_eq!(healthy.receive().await, wire::event(3, "/b"));
    }
}

#[tokio::test]
async fn the_messages_that_are_kept_for_a_slow_one_count_against_it() {
    let node = capped(1, "latchd.maxClientBytes=32000000").await;
    let (member, client) = (&node.members[0], node.client().await);
    client.create("/v", vec![1; 1 << 20]).await.unwrap();
    let request = framed(&WatchRequest { path: "/v".into(), ..Default::default() });
    let mut connection = Connection::open(&node.servers()).await.unwrap();
    let _unread = connection.call("Tree/Watch", &[], futures_util::stream::iter([request])).await.unwrap();
    let mut healthy = client.watch("/v").start().await.unwrap();
    soon(healthy.next()).await.unwrap();
    for _ in 0..250 {
        soon(client.set_acl("/v", Acl::open())).await.unwrap();
        assert_eq!(soon(healthy.next()).await.unwrap().events.len(), 1);
    }
    assert_eq!(member.metric("latchd_connections_refused_total{reason=\"memory\"}").await, 0);
    assert!(member.memory("RssAnon") < 200 << 20);
}

#[tokio::test]
async fn one_that_stalls_in_its_first_state_pays_for_what_its_copy_keeps() {
    let node = capped(1, "latchd.maxClientBytes=128000000").await;
    let (member, client) = (&node.members[0], node.client().await);
    let write_all = async |byte| {
        for number in 0..24 {
            client.set(format!("/v/{number}"), vec![byte; 1 << 20]).await.unwrap();
        }
    };
    for number in 0..24 {
        client.create(format!("/v/{number}"), "").parents().await.unwrap();
    }
    write_all(1).await;
    let request = framed(&WatchRequest { path: "/v".into(), recursive: true, ..Default::default() });
    let mut connection = Connection::open(&node.servers()).await.unwrap();
    let _unread = connection.call("Tree/Watch", &[], futures_util::stream::iter([request])).await.unwrap();
    until(async || member.metric("latchd_watches").await > 0).await;
    assert!(member.metric("latchd_client_bytes").await < 12 << 20);
    write_all(2).await;
    until(async || member.metric("latchd_client_bytes").await > 24 << 20).await;
    drop((_unread, connection));
    client.close().await.unwrap();
    until(async || member.metric("latchd_client_bytes").await < 1 << 20).await;
}
