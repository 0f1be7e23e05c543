//! Very many clients, and very many children.

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use super::capped;
use crate::harness::wire::*;
use crate::harness::{allow_many_descriptors, soon};

const CLIENTS_PER_PROTOCOL: usize = 1000;
const PEAK: u64 = 400 << 20;

#[tokio::test]
async fn two_thousand_clients_reconnect_at_once_and_keep_their_sessions_and_watches() {
    allow_many_descriptors();
    let mut node = capped(1, "").await;
    let (address, writer) = (node.servers(), node.client().await);
    let arrive = async |_| {
        let client = node.client().await;
        let watch = client.watch_once("/a").await.unwrap();
        ((client.session_id(), watch, client), Wire::open(&address).await)
    };
    let arriving = stream::iter(0..CLIENTS_PER_PROTOCOL).map(arrive).buffer_unordered(20);
    let (by_grpc, by_zookeeper): (Vec<_>, Vec<_>) = arriving.unzip().await;

    node.member(1).restart().await;
    let watched = request(101, &[vec![0; 8], int(0), int(1), sized("/a"), int(0)]);
    let restore = async |old: Wire| {
        let mut wire = old.resume(&address).await;
        assert_eq!((wire.session, wire.call(&watched).await), (old.session, 0));
        wire
    };
    let wires = join_all(by_zookeeper.into_iter().map(restore)).await;
    soon(writer.create("/a", "")).await.unwrap();

    for mut wire in wires {
        assert_eq!(wire.receive().await, event(1, "/a"));
    }
    let mut clients = Vec::new();
    for (session, mut watch, client) in by_grpc {
        soon(watch.changed()).await.unwrap();
        assert_eq!(client.session_id(), session);
        clients.push(client);
    }
    let peak = node.members[0].memory("VmHWM");
    assert!(peak < PEAK, "{peak} bytes");
}

#[tokio::test]
async fn a_child_list_too_large_for_zookeepers_protocol_is_an_error_there_and_is_paged_by_grpc() {
    let node = capped(1, "").await;
    let (client, mut wire) = (node.client().await, Wire::open(&node.servers()).await);
    let (prefix, count) = (format!("/wide/{:0>4000}", ""), 17_000);
    let creates: Vec<_> =
        (0..count).map(|_| client.create(&prefix, "").parents().sequential().send()).collect();
    for create in creates {
        soon(create).await.unwrap();
    }
    assert_eq!([wire.call(&children("/wide")).await, wire.call(&ping()).await], [BAD_ARGUMENTS, 0]);
    assert_eq!(soon(client.children("/wide")).await.unwrap().len(), count);
}
