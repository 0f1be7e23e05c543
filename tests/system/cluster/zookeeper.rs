//! What has hurt users of other lock services, as ZooKeeper's clients would meet it.

use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::Signal;

use super::network::Network;
use crate::harness::wire::{EVENT, Wire, int, multi, request, sized, world};
use crate::harness::{Cluster, SHORT_SESSION, eventually, soon, until};

const NO_NODE: i32 = -101;
const PERSISTENT: i32 = 0;
const EPHEMERAL: i32 = 1;
const CLAIM: i32 = 3;
const LONG: Duration = Duration::from_secs(40);

fn create(path: &str, mode: i32) -> Vec<u8> {
    request(if mode == 4 { 19 } else { 1 }, &[sized(path), sized(""), world(31), int(mode)])
}

fn exists(path: &str, watch: bool) -> Vec<u8> {
    request(3, &[sized(path), vec![watch.into()]])
}

fn delete(path: &str) -> Vec<u8> {
    request(2, &[sized(path), int(-1)])
}

fn ping() -> Vec<u8> {
    request(11, &[])
}

/// The next packet, which must be an event of this type.
async fn expect_event(wire: &mut Wire, kind: i32, path: &str) {
    let packet = wire.receive().await.unwrap();
    assert_eq!((packet.xid, packet.body), (EVENT, [int(kind), int(3), sized(path)].concat()));
}

async fn resume(address: &str, old: &Wire) -> Wire {
    eventually(async || Wire::connect(address, 0, old.session, &old.password).await).await
}

#[tokio::test]
async fn a_waiter_whose_session_expires_is_told_so_and_never_that_it_is_next() {
    let node = Cluster::lone().await;
    let (client, mut waiter) = (node.client().await, Wire::lasting(&node.servers(), SHORT_SESSION).await);
    let guard = client.lock("/l").acquire().await.unwrap();
    assert_eq!(
        [waiter.call(&create("/l/", CLAIM)).await, waiter.call(&exists(guard.node(), true)).await],
        [0, 0]
    );
    until(async || client.children("/l").await.unwrap().len() == 1).await;
    guard.release().await.unwrap();
    assert_eq!(waiter.receive().await, None);
    assert_eq!(resume(&node.servers(), &waiter).await.session, [0; 8]);
}

#[tokio::test]
async fn a_holder_that_was_silent_too_long_gets_no_answer_and_writes_nothing() {
    let node = Cluster::lone().await;
    let (client, mut holder) = (node.client().await, Wire::lasting(&node.servers(), SHORT_SESSION).await);
    assert_eq!(
        [holder.call(&create("/l", PERSISTENT)).await, holder.call(&create("/l/", CLAIM)).await],
        [0, 0]
    );
    let _next = client.lock("/l").acquire().await.unwrap();
    let check = (13, [sized("/l/0000000000"), int(0)].concat());
    let guarded = multi(14, [check, (5, [sized("/l"), sized("stale"), int(-1)].concat())]);
    holder.send(&[ping(), guarded.clone()].concat()).await;
    assert_eq!(holder.receive().await, None);
    assert_eq!(Wire::open(&node.servers()).await.call_multi(&guarded).await, NO_NODE);
    assert_eq!(client.get("/l").await.unwrap().stat.version, 0);
}

#[tokio::test]
async fn a_leader_that_reconnects_keeps_its_one_node_and_hears_of_its_deletion() {
    let node = Cluster::lone().await;
    let (client, mut first) = (node.client().await, Wire::open(&node.servers()).await);
    assert_eq!(first.call(&create("/l", PERSISTENT)).await, 0);
    // The reply is never read, and the old connection tries again after the session has moved.
    first.send(&create("/l/", CLAIM)).await;
    until(async || client.children("/l").await.unwrap().len() == 1).await;
    let mut second = resume(&node.servers(), &first).await;
    first.send(&create("/l/", CLAIM)).await;
    while first.receive().await.is_some() {}
    second.send(&request(103, &[sized("/l")])).await;
    assert_eq!(second.receive().await.unwrap().body, [int(1), sized("/l/0000000000")].concat());

    let rival = client.latch("/l").stand("rival").in_line().await.unwrap();
    assert!(second.call(&exists("/l/0000000000", true)).await == 0 && rival.is_waiting());
    client.delete("/l/0000000000").await.unwrap();
    expect_event(&mut second, 2, "/l/0000000000").await;
    drop(soon(rival.granted()).await.unwrap());
}

#[tokio::test]
async fn the_container_of_a_lock_used_once_goes_and_its_memory_with_it() {
    let node = Cluster::start(1, "znode.container.checkIntervalMs=100").await;
    let bytes = async || node.members[0].metric("latchd_tree_bytes").await;
    let mut wire = Wire::open(&node.servers()).await;
    assert_eq!(wire.call(&create("/marker", PERSISTENT)).await, 0);
    let before = bytes().await;
    for number in 0..200 {
        let path = format!("/{number}");
        assert_eq!(
            [wire.call(&create(&path, 4)).await, wire.call(&create(&(path + "/"), CLAIM)).await],
            [0, 0]
        );
    }
    assert!(bytes().await > before + 40_000);
    wire.call(&request(-11, &[])).await;
    until(async || bytes().await < before + 200).await;
}

#[tokio::test]
async fn the_end_of_an_old_session_leaves_the_node_that_replaced_its_own() {
    let node = Cluster::lone().await;
    let (mut old, mut new) =
        (Wire::lasting(&node.servers(), SHORT_SESSION).await, Wire::open(&node.servers()).await);
    assert_eq!(old.call(&create("/provider", EPHEMERAL)).await, 0);
    new.call(&delete("/provider")).await;
    assert_eq!(new.call(&create("/provider", EPHEMERAL)).await, 0);
    assert_eq!(old.receive().await, None);
    assert_eq!(new.call(&exists("/provider", false)).await, 0);
}

#[tokio::test]
async fn a_frozen_leader_that_wakes_expires_no_session_that_pinged_elsewhere() {
    let mut cluster = Cluster::start(3, "").await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let (address, timeout) = (cluster.member(follower).address(), 3 * SHORT_SESSION);
    let (mut alive, mut dead) =
        (Wire::lasting(&address, timeout).await, Wire::lasting(&address, timeout).await);
    assert_eq!(
        [alive.call(&create("/alive", EPHEMERAL)).await, dead.call(&create("/dead", EPHEMERAL)).await],
        [0, 0]
    );
    let mut finds = async |path: &str| loop {
        alive.send(&[request(9, &[sized("/")]), exists(path, false)].concat()).await;
        match (alive.receive().await, alive.receive().await) {
            (Some(_), Some(reply)) => return reply.error == 0,
            _ => alive = resume(&address, &alive).await,
        }
        assert_ne!(alive.session, [0; 8], "it has expired");
    };
    cluster.member(leader).signal(Signal::STOP);
    until(async || !finds("/dead").await).await;
    cluster.member(leader).signal(Signal::CONT);
    until(async || {
        finds("/alive").await
            && cluster.members[leader as usize - 1].mode().await.as_deref() == Some("follower")
    })
    .await;
    assert!(finds("/alive").await);
}

#[tokio::test]
async fn a_dead_session_expires_though_leaders_keep_changing() {
    let cluster = Cluster::start(3, "").await;
    let mut dead = Wire::lasting(&cluster.members[0].address(), 2 * SHORT_SESSION).await;
    assert_eq!(dead.call(&create("/dead", EPHEMERAL)).await, 0);
    let client = cluster.builder().session_timeout(LONG).connect().await.unwrap();
    until(async || {
        tokio::time::sleep(SHORT_SESSION).await;
        cluster.run(&["cluster", "transfer-leader"]).await;
        client.exists("/dead").await.unwrap().is_none()
    })
    .await;
}

#[tokio::test]
async fn clients_of_a_member_that_is_cut_off_are_let_go_and_miss_no_change_elsewhere() {
    let (network, mut cluster) = Network::with_cluster(3).await;
    let (cut, other) = (cluster.follower().await, cluster.leader().await);
    let (here, there) = (cluster.member(cut).address(), cluster.member(other).address());
    let writer = cluster.member(other).client().await;
    let since = writer.create("/changed", "").await.unwrap().stat.czxid;
    writer.create("/later", "").await.unwrap();
    let wires = join_all((0..300).map(|_| Wire::lasting(&here, LONG))).await;

    network.isolate(cut);
    writer.set("/changed", "").await.unwrap();
    let watched =
        [(since + 1).to_be_bytes().into(), int(2), sized("/changed"), sized("/later"), int(0), int(0)];
    let restore = async |mut wire: Wire| {
        assert_eq!(wire.receive().await, None);
        let mut moved = resume(&there, &wire).await;
        assert_eq!(moved.session, wire.session);
        moved.send(&request(101, &watched)).await;
        expect_event(&mut moved, 3, "/changed").await;
        assert_eq!(moved.receive().await.unwrap().xid, 101);
        moved
    };
    let moved = join_all(wires.into_iter().map(restore)).await;
    writer.set("/later", "").await.unwrap();
    for mut wire in moved {
        expect_event(&mut wire, 3, "/later").await;
    }
    assert!(cluster.member(other).metric("latchd_client_bytes").await < 16 << 20);
}

#[tokio::test]
async fn a_reply_that_is_too_large_is_an_error_on_a_connection_that_goes_on() {
    let node = Cluster::lone().await;
    let mut wire = Wire::open(&node.servers()).await;
    assert_eq!(wire.call(&request(5, &[sized("/"), sized(vec![0; 1 << 20]), int(-1)])).await, 0);
    assert_eq!(wire.call(&multi(22, vec![(4, [sized("/"), vec![0]].concat()); 65])).await, -8);
    assert_eq!(wire.call(&ping()).await, 0);
}

#[tokio::test]
async fn a_client_that_saw_the_old_cluster_is_not_ahead_of_a_restored_one() {
    let mut node = Cluster::start(1, "maxSessionTimeout=3000").await;
    node.run(&["backup", "backup"]).await.success();
    node.member(1).restart().await;
    let old = Wire::open(&node.servers()).await;
    let seen = node.client().await.create("/later", "").await.unwrap().stat.czxid;
    node.member(1).kill().await;
    node.member(1).wipe();
    let config = node.member(1).home.join("zoo.cfg");
    node.run(&["restore", "backup", "--config", config.to_str().unwrap()]).await.success();
    node.member(1).spawn();
    node.member(1).ready().await;
    let told = Wire::connect(&node.servers(), seen, old.session, &old.password).await.unwrap();
    assert_eq!(told.session, [0; 8]);
    let fresh = Wire::connect(&node.servers(), seen, [0; 8], &[0; 16]).await.unwrap();
    assert!(u64::from_be_bytes(fresh.session) > seen, "a session's id is a zxid");
}
