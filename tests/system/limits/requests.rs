//! Past a limit comes an error, on a connection that goes on.

use std::fmt::Debug;

use latchd_client::ErrorKind::{self, AuthFailed, BadPath, Limit, TooLarge};
use latchd_client::proto::AcquireAllRequest;

use super::{capped, refusals};
use crate::harness::wire::*;
use crate::harness::{refusal, soon, until};

#[track_caller]
fn assert_names(result: latchd_client::Result<impl Debug>, kind: ErrorKind, limit: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(limit), "{error}");
}

#[tokio::test]
async fn a_path_may_be_as_long_and_as_deep_as_the_limit_and_no_more() {
    let node = capped(1, "").await;
    let (client, mut wire) = (node.client().await, Wire::open(&node.servers()).await);
    for (longest, more, limit) in
        [(format!("/{}", "a".repeat(4095)), "a", "4096"), ("/b".repeat(256), "/b", "256")]
    {
        client.create(&longest, "").parents().await.unwrap();
        assert_eq!(wire.call(&exists(&longest, false)).await, 0);
        assert_names(client.create(longest.clone() + more, "").await, BadPath, limit);
        assert_eq!(wire.call(&create(&(longest + more), PERSISTENT)).await, BAD_ARGUMENTS);
    }
    assert!(refusals(&node, "path").await >= 4);

    // These walk all its levels.
    assert_eq!(wire.call(&request(104, &[sized("/")])).await, 0);
    client.create("/zookeeper/quota/b/zookeeper_limits", "count=1000").parents().await.unwrap();
    let mut backup = node.members[0].admin().cluster().unwrap().backup().await.unwrap();
    while backup.next().await.unwrap().is_some() {}
    client.delete("/b").recursive().await.unwrap();
}

#[tokio::test]
async fn a_transaction_is_bounded_in_steps_and_in_the_nodes_that_it_makes() {
    let node = capped(1, "").await;
    let (client, mut wire) = (node.client().await, Wire::open(&node.servers()).await);
    let by_grpc = |count| (0..count).fold(client.transaction(), |all, _| all.check_exists("/"));
    let by_zookeeper = |count| multi(14, vec![(13, [sized("/"), int(-1)].concat()); count]);
    by_grpc(20_000).await.unwrap();
    assert_names(by_grpc(20_001).await, Limit, "20000 steps");
    assert_eq!(wire.call_multi(&by_zookeeper(20_000)).await, 0);
    assert_eq!(wire.call_multi(&by_zookeeper(20_001)).await, QUOTA_EXCEEDED);

    let deep = |number| client.create(format!("/{number}{}", "/a".repeat(19)), "").parents();
    let many_parents = (0..9_000).fold(client.transaction(), |all, number| all.then(deep(number)));
    assert_names(soon(many_parents).await, Limit, "40000 changes");
    assert_eq!(client.children("/").await.unwrap(), ["zookeeper"]);
    assert!(refusals(&node, "count").await >= 3);
}

#[tokio::test]
async fn a_small_request_cannot_grow_into_gigabytes() {
    let cluster = capped(1, "").await;
    let users: Vec<_> = (0..64).map(|number| format!("{number:0>800}")).collect();
    // A header list holds only a few such logins.
    let builder = users[..10].iter().fold(cluster.builder(), |builder, user| builder.digest(user, "x"));
    let acl = "auth::r,auth::w,auth::c,auth::d,auth::a".parse().unwrap();
    let client = builder.default_acl(acl).connect().await.unwrap();
    let all = (0..20_000).fold(client.transaction(), |all, _| all.then(client.create("/a", "").sequential()));
    assert_names(all.await, TooLarge, "16777216");
    let (paths, label) = ((0..256).map(|number| format!("/{number}")).collect(), "x".repeat(1 << 20));
    assert_names(
        client.call(&AcquireAllRequest { paths, label, ..Default::default() }).await,
        TooLarge,
        "33554432",
    );

    let mut wire = Wire::open(&cluster.servers()).await;
    for user in &users {
        assert_eq!(wire.call(&log_in(&format!("{user}:x"))).await, 0);
    }
    let own = [sized("/a"), sized(""), int(1), int(31), sized("auth"), sized(""), int(SEQUENTIAL)].concat();
    assert_eq!(wire.call_multi(&multi(14, vec![(1, own); 20_000])).await, BAD_ARGUMENTS);
    assert_eq!(wire.call(&log_in("one:more")).await, -115);
    assert!(refusals(&cluster, "size").await >= 2);
}

#[tokio::test]
async fn a_small_write_cannot_grow_into_gigabytes_of_events() {
    let node = capped(1, "").await;
    let (client, watcher) = (node.client().await, node.client().await);
    client.create("/a", vec![0; 1 << 20]).await.unwrap();
    let mut updates = watcher.watch("/a").changes_only().start().await.unwrap();
    let touch = || client.set_acl("/a", "world:anyone:cdrwa".parse::<latchd_client::Acl>().unwrap());
    soon((0..20_000).fold(client.transaction(), |all, _| all.then(touch()))).await.unwrap();
    while !soon(updates.next()).await.unwrap().reset {}
    assert_eq!(node.members[0].metric("latchd_slow_readers_total").await, 1);
}

#[tokio::test]
async fn an_error_quotes_only_the_ends_of_a_long_argument() {
    let node = capped(1, "").await;
    let client = node.client().await;
    let request =
        latchd_client::proto::ListInstancesRequest { service: "é/".repeat(1 << 20), ..Default::default() };
    let message = client.call(&request).await.unwrap_err().to_string();
    assert!(message.len() < 1200 && message.contains("is not a service name"), "{message:.2000}");
}

#[tokio::test]
async fn a_full_tree_takes_deletes_and_releases_and_then_writes_again() {
    let node = capped(1, "latchd.maxTreeBytes=500000").await;
    let (client, mut wire) = (node.client().await, Wire::open(&node.servers()).await);
    let guard = client.lock("/l").acquire().await.unwrap();
    client.create("/large", vec![0; 600_000]).await.unwrap();
    assert_names(client.create("/a", "").await, Limit, "500000");
    assert_eq!(refusal(client.lock("/other").acquire().await), Limit);
    assert_eq!(wire.call(&create("/a", PERSISTENT)).await, QUOTA_EXCEEDED);
    guard.release().await.unwrap();
    assert_eq!(wire.call(&delete("/large")).await, 0);
    node.client().await.create("/a", "").await.unwrap();
}

#[tokio::test]
async fn a_queue_that_has_filled_the_tree_can_be_drained_but_not_waited_for() {
    let node = capped(1, "latchd.maxTreeBytes=500000").await;
    let client = node.client().await;
    let queue = client.queue("/q");
    queue.put(vec![0; 600_000]).await.unwrap();
    assert_eq!(refusal(queue.put("more").await), Limit);
    assert_eq!(refusal(client.queue("/empty").take().await), Limit);
    assert_eq!(client.exists("/empty").await.unwrap(), None);
    queue.take().await.unwrap().acknowledge().await.unwrap();
    queue.put("more").await.unwrap();
}

#[tokio::test]
async fn more_descendants_than_one_write_may_delete_go_in_parts() {
    let node = capped(1, "").await;
    let (client, mut wire) = (node.client().await, Wire::open(&node.servers()).await);
    for folder in ["/t/a", "/t/b", "/t/c", "/t/d", "/t/e"] {
        client.create(folder, "").parents().await.unwrap();
        let leaves = multi(14, vec![(1, new_node(&format!("{folder}/"), SEQUENTIAL)); 20_000]);
        assert_eq!(wire.call_multi(&leaves).await, 0);
    }
    client.create("/t2", "").await.unwrap();
    assert_names(client.delete("/t").recursive().await, Limit, "100000 descendants");
    assert_eq!(client.exists("/t/e").await.unwrap().unwrap().num_children, 20_000);
    client.delete_in_parts("/t").await.unwrap();
    assert_eq!(client.children("/").await.unwrap(), ["t2", "zookeeper"]);
}

#[tokio::test]
async fn a_waiter_gets_no_permits_from_a_full_tree() {
    let node = capped(1, "latchd.maxTreeBytes=500000").await;
    let client = node.client().await;
    let permit = client.semaphore("/s", 1).acquire().await.unwrap();
    let waiter = client.semaphore("/s", 1).request().in_line().await.unwrap();
    client.create("/large", vec![0; 600_000]).await.unwrap();
    permit.release().await.unwrap();
    assert_names(waiter.granted().await, Limit, "500000");
}

#[tokio::test]
async fn watches_past_the_limit_are_refused_until_some_go() {
    let node = capped(1, "latchd.maxClientBytes=8000000").await;
    let (client, mut wire) = (node.client().await, Wire::open(&node.servers()).await);
    let path = |number: usize| format!("/{number:0>4000}");
    let mut watches = Vec::new();
    let error = loop {
        match client.watch(path(watches.len())).start().await {
            Ok(watch) if watches.len() < 250 => watches.push(watch),
            other => break other.map(drop),
        }
    };
    assert_names(error, Limit, "1000000 bytes of watches");
    assert!(watches.len() > 100);
    watches.clear();
    until(async || client.watch(path(0)).start().await.is_ok()).await;

    let add = |number| add_watch(&path(number), false);
    for number in 0..241 {
        assert_eq!(wire.call(&add(number)).await, 0);
    }
    assert_eq!(wire.call(&add(241)).await, QUOTA_EXCEEDED);
    assert!(node.members[0].metric("latchd_client_bytes").await > 990_000);
    assert_eq!(wire.call(&request(18, &[sized(path(0)), int(3)])).await, 0);
    assert_eq!(wire.call(&add(241)).await, 0);
}

#[tokio::test]
async fn what_a_watch_or_a_hold_keeps_of_its_request_counts_towards_the_limit() {
    let node = capped(1, "latchd.maxClientBytes=8000000").await;
    let (client, large) = (node.client().await, "x".repeat(340_000));
    let (service, lock) =
        (client.service("s").matching("key", &large), client.lock("/l").owner("me").label(&large));
    let _kept = (service.watch().await.unwrap(), lock.acquire().await.unwrap());
    assert_names(service.watch().await.map(drop), Limit, "1000000 bytes of watches");
    assert_names(lock.acquire().await.map(drop), Limit, "1000000 bytes of watches");
    assert_eq!(client.lock("/l").inspect().await.unwrap().holder_count, 1);
}

#[tokio::test]
async fn failed_logins_count_together_on_both_protocols() {
    let node = capped(1, "latchd.adminPassword=right").await;
    // Not `connect`, which tries again when the answer is slow.
    let by_grpc = async |password| node.builder().digest("super", password).cluster()?.status().await;
    let by_zookeeper = async |login| Wire::open(&node.servers()).await.call(&log_in(login)).await;
    assert!(by_grpc("right").await.is_ok() && by_zookeeper("super:right").await == 0);
    for _ in 0..5 {
        assert_eq!(refusal(by_grpc("wrong").await), AuthFailed);
        assert_eq!(by_zookeeper("super:wrong").await, -115);
    }
    assert_names(by_grpc("right").await, AuthFailed, "10 logins");
    assert_eq!(by_zookeeper("super:right").await, -115);
    assert_eq!(node.members[0].metric("latchd_failed_logins_total").await, 12);
}

#[tokio::test]
async fn a_session_at_every_limit_can_be_ended() {
    let cluster = capped(1, "latchd.maxClientBytes=160000000\nlatchd.maxTreeBytes=90000000").await;
    let other = cluster.client().await;
    let mut wire = Wire::open(&cluster.servers()).await;
    let ephemerals = |count| multi(14, vec![(1, new_node("/e/", CLAIM)); count]);
    other.create("/e", "").await.unwrap();
    for _ in 0..10 {
        assert_eq!(wire.call_multi(&ephemerals(20_000)).await, 0);
    }
    assert_eq!(wire.call_multi(&ephemerals(1)).await, QUOTA_EXCEEDED);
    assert_eq!(wire.call(&create("/persistent", PERSISTENT)).await, 0);
    for number in 0.. {
        if wire.call(&add_watch(&format!("/{number:0>4000}"), false)).await == QUOTA_EXCEEDED {
            break;
        }
    }
    while other.create("/filler", vec![0; 1 << 20]).sequential().await.is_ok() {
        wire.call(&ping()).await;
    }
    assert_eq!(wire.call(&create("/more", PERSISTENT)).await, QUOTA_EXCEEDED);

    assert_eq!(wire.call(&close()).await, 0);
    assert_eq!(other.exists("/e").await.unwrap().unwrap().num_children, 0);
    other.create("/more", "").await.unwrap();
}
