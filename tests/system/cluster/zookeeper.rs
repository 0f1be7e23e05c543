//! What has hurt users of other lock services, as ZooKeeper's clients would meet it.

use futures_util::future::{join_all, try_join_all};
use rustix::process::Signal;

use super::network::Network;
use crate::harness::wire::*;
use crate::harness::{BRIEF_SESSIONS, Cluster, Member, QUICK_ELECTIONS, SHORT_SESSION, soon, until};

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
    assert_eq!(waiter.resume(&node.servers()).await.session, [0; 8]);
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
    let mut second = first.resume(&node.servers()).await;
    first.send(&create("/l/", CLAIM)).await;
    while first.receive().await.is_some() {}
    second.send(&request(103, &[sized("/l")])).await;
    assert_eq!(second.receive().await.unwrap().body, [int(1), sized("/l/0000000000")].concat());

    let rival = client.latch("/l").stand("rival").in_line().await.unwrap();
    assert!(second.call(&exists("/l/0000000000", true)).await == 0 && rival.is_waiting());
    client.delete("/l/0000000000").await.unwrap();
    assert_eq!(second.receive().await, event(2, "/l/0000000000"));
    drop(soon(rival.granted()).await.unwrap());
}

#[tokio::test]
async fn a_release_that_is_sent_again_after_a_lost_reply_frees_nobody_elses_claim() {
    let node = Cluster::lone().await;
    let (client, mut first) = (node.client().await, Wire::open(&node.servers()).await);
    assert_eq!(
        [first.call(&create("/l", PERSISTENT)).await, first.call(&create("/l/", CLAIM)).await],
        [0, 0]
    );
    first.send(&delete("/l/0000000000")).await;
    let next = soon(client.lock("/l").acquire()).await.unwrap();
    assert_eq!(first.resume(&node.servers()).await.call(&delete("/l/0000000000")).await, NO_NODE);
    next.release().await.unwrap();
}

#[tokio::test]
async fn a_waiting_writer_stays_behind_a_downgraded_hold() {
    let node = Cluster::lone().await;
    let (client, mut writer) = (node.client().await, Wire::open(&node.servers()).await);
    let writing = client.write_lock("/rw").acquire().await.unwrap();
    assert_eq!(writer.call(&create("/rw/__WRIT__", CLAIM)).await, 0);
    let reading = soon(writing.downgrade()).await.unwrap();

    // Such a writer waits for every claim with a lower number.
    assert!(reading.node().ends_with("__READ__0000000000"), "{}", reading.node());
    let (reader, own) = (sized(&reading.node()["/rw/".len()..]), sized("__WRIT__0000000001"));
    writer.send(&children("/rw")).await;
    let claims = writer.receive().await.unwrap().body;
    assert!([[&int(2)[..], &reader, &own].concat(), [int(2), own, reader].concat()].contains(&claims));
}

#[tokio::test]
async fn a_watcher_that_lags_gets_every_event_in_order() {
    let node = Cluster::lone().await;
    let (client, mut watcher) = (node.client().await, Wire::open(&node.servers()).await);
    assert_eq!(watcher.call(&add_watch("/", true)).await, 0);
    // More than the sockets hold.
    let paths: Vec<_> = (0..2000).map(|number| format!("/{number:0>4000}")).collect();
    soon(try_join_all(paths.iter().map(|path| client.create(path, "").send()))).await.unwrap();
    for path in paths {
        assert!(watcher.receive().await == event(1, &path));
    }
}

#[tokio::test]
async fn the_config_node_has_only_the_client_addresses_that_an_operator_wrote() {
    for told in [0, 2, 3] {
        let mut cluster = Cluster::configure(3, "");
        let line = |member: &Member| {
            member.line(&if member.id <= told { format!(";{}", member.address()) } else { String::new() })
        };
        let lines: String = cluster.members.iter().map(line).collect();
        for member in &mut cluster.members {
            member.configure(&lines);
            member.spawn();
        }
        cluster.settle().await;
        let mut wire = Wire::open(&cluster.member(1).address()).await;
        wire.send(&get("/zookeeper/config")).await;
        let config = String::from_utf8_lossy(&wire.receive().await.unwrap().body).into_owned();
        // With some addresses only, Curator would crowd onto those members.
        for member in &cluster.members {
            assert!(config.contains(&member.peer_port.address()), "{config}");
            assert_eq!(config.contains(&format!(":{}", member.port.number)), told == 3, "{config}");
        }
    }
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
            [wire.call(&create(&path, CONTAINER)).await, wire.call(&create(&(path + "/"), CLAIM)).await],
            [0, 0]
        );
    }
    assert!(bytes().await > before + 40_000);
    wire.call(&close()).await;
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
    let mut cluster = Cluster::start(3, QUICK_ELECTIONS).await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let (address, timeout) = (cluster.member(follower).address(), 2 * SHORT_SESSION);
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
            _ => alive = alive.resume(&address).await,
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
    let mut dead = Wire::lasting(&cluster.members[0].address(), SHORT_SESSION).await;
    assert_eq!(dead.call(&create("/dead", EPHEMERAL)).await, 0);
    let client = cluster.client().await;
    until(async || {
        tokio::time::sleep(SHORT_SESSION / 2).await;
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
    writer.create("/changed", "").await.unwrap();
    let seen = writer.create("/later", "").await.unwrap().stat.czxid;
    let wires = join_all((0..300).map(|_| Wire::open(&here))).await;

    network.isolate(cut);
    writer.set("/changed", "").await.unwrap();
    let watched = [seen.to_be_bytes().into(), int(2), sized("/changed"), sized("/later"), int(0), int(0)];
    let restore = async |mut wire: Wire| {
        assert_eq!(wire.receive().await, None);
        let mut moved = wire.resume(&there).await;
        assert_eq!(moved.session, wire.session);
        moved.send(&request(101, &watched)).await;
        assert_eq!(moved.receive().await, event(3, "/changed"));
        assert_eq!(moved.receive().await.unwrap().xid, 101);
        moved
    };
    let moved = join_all(wires.into_iter().map(restore)).await;
    writer.set("/later", "").await.unwrap();
    for mut wire in moved {
        assert_eq!(wire.receive().await, event(3, "/later"));
    }
    assert!(cluster.member(other).metric("latchd_client_bytes").await < 16 << 20);
}

#[tokio::test]
async fn a_reply_that_is_too_large_is_an_error_on_a_connection_that_goes_on() {
    let node = Cluster::lone().await;
    let mut wire = Wire::open(&node.servers()).await;
    assert_eq!(wire.call(&set("/", vec![0; 1 << 20])).await, 0);
    assert_eq!(wire.call(&multi(22, vec![(4, [sized("/"), vec![0]].concat()); 65])).await, BAD_ARGUMENTS);
    assert_eq!(wire.call(&ping()).await, 0);
}

#[tokio::test]
async fn a_client_that_saw_the_old_cluster_is_not_ahead_of_a_restored_one() {
    let mut node = Cluster::start(1, BRIEF_SESSIONS).await;
    node.run(&["backup", "backup"]).await.success();
    node.member(1).configure("");
    node.member(1).restart().await;
    let old = Wire::open(&node.servers()).await;
    let seen = node.client().await.create("/later", "").await.unwrap().stat.czxid;
    node.member(1).kill().await;
    node.revive("backup").await;
    let told = Wire::connect(&node.servers(), seen, old.session, &old.password).await.unwrap();
    assert_eq!(told.session, [0; 8]);
    let fresh = Wire::connect(&node.servers(), seen, [0; 8], &[0; 16]).await.unwrap();
    assert!(u64::from_be_bytes(fresh.session) > seen, "a session's id is a zxid");
}

#[tokio::test]
async fn a_member_that_no_quorum_answers_hangs_up_rather_than_answer_a_read() {
    let mut cluster = Cluster::start(3, "").await;
    let mut holder = Wire::lasting(&cluster.member(1).address(), SHORT_SESSION).await;
    assert_eq!(holder.call(&exists("/", false)).await, 0);
    cluster.members[1..].iter().for_each(|member| member.signal(Signal::STOP));
    tokio::time::sleep(SHORT_SESSION / 3).await;
    holder.send(&exists("/", false)).await;
    assert_eq!(holder.receive().await, None);
}
