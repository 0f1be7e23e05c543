//! A running cluster of the last release becomes one of this build. `tests/upgrade` builds that release.

use std::collections::BTreeMap;

use latchd_client::{Acl, Client, ErrorKind, HoldState, Stat};
use rustix::process::Signal;

use super::load::Load;
use crate::harness::{Cluster, Process, binary, refusal, soon, until};

/// Snapshots are cut and sent, and states compared, all through the test.
const SETTINGS: &str = "snapSizeLimitInKb=64\nlatchd.digestInterval=200ms\n";

fn release() -> String {
    std::env::var("LATCHD_RELEASE").expect("run tests/upgrade")
}

/// Uses each kind of stored value, and gives the holds that must last.
async fn use_recipes(client: &Client, name: &str) -> impl Sized + use<> {
    let path = |leaf: &str| format!("/kept/{name}/{leaf}");
    client.create(path("private"), "secret").parents().acl(Acl::creator_only()).await.unwrap();
    client.counter(path("counter")).add(7).await.unwrap();
    client.barrier(path("barrier")).set().await.unwrap();
    client.config(name).publish("one").await.unwrap();
    client.config(name).publish("two").await.unwrap();
    client.service(name).register_persistent("a:1").await.unwrap();
    client.queue(path("queue")).put("taken").await.unwrap();
    client.queue(path("queue")).put("ready").await.unwrap();
    let lock = client.lock(path("lock"));
    let guard = lock.acquire().await.unwrap();
    assert!(lock.try_acquire().await.unwrap().is_none());
    (guard, client.queue(path("queue")).take().await.unwrap(), client.service(name).pick().await.unwrap())
}

async fn contents(client: &Client) -> BTreeMap<String, (Option<Vec<u8>>, Stat)> {
    let mut all = BTreeMap::new();
    for top in ["/kept", "/config", "/services"] {
        for name in client.list(top).recursive().await.unwrap().names {
            let node = client.get(format!("{top}/{name}")).await.unwrap();
            all.insert(format!("{top}/{name}"), (node.data, node.stat));
        }
    }
    all
}

async fn owner_at(cluster: &Cluster, id: usize) -> Client {
    cluster.members[id - 1].builder().digest("ada", "secret").connect().await.unwrap()
}

/// A member of this build hashes its state as the release does, for as long as the cluster's version is the old.
async fn assert_equal_states(cluster: &Cluster, upgraded: usize) {
    let member = &cluster.members[upgraded - 1];
    let before = member.metric("latchd_state_comparisons_total").await;
    until(async || member.metric("latchd_state_comparisons_total").await >= before + 6).await;
    assert!(!member.log().contains("state differs"));
}

#[tokio::test]
#[ignore = "needs the last release: run tests/upgrade"]
async fn a_cluster_is_upgraded_member_by_member_under_a_held_lock_and_load() {
    let mut cluster = Cluster::configure(3, SETTINGS);
    for member in &mut cluster.members {
        member.binary = release();
        member.spawn();
    }
    cluster.leader().await;
    let (client, load) = (owner_at(&cluster, 1).await, Load::start(&mut cluster).await);
    let mut holds = vec![use_recipes(&client, "0").await];
    let guard = client.lock("/held").acquire().await.unwrap();
    let waiter = cluster.client().await.lock("/held").request().in_line().await.unwrap();

    for id in 1..=3 {
        let before = contents(&client).await;
        cluster.member(id).stop(Signal::TERM).await;
        cluster.member(id).binary = binary();
        cluster.member(id).spawn();
        cluster.leader().await;
        let upgraded = owner_at(&cluster, id as usize).await;
        assert_eq!(contents(&upgraded).await, before);
        if id < 3 {
            // The new build leads, and its snapshot fills a member of the release that has lost its disk.
            cluster.member(id).admin().cluster().unwrap().transfer_leader(Some(id)).await.unwrap();
            cluster.member(3).kill().await;
            cluster.member(3).wipe();
            cluster.member(3).spawn();
            cluster.leader().await;
            assert_eq!(cluster.member(id).metric("latchd_cluster_version").await, 1);
        } else {
            until(async || cluster.member(id).metric("latchd_cluster_version").await == 2).await;
        }
        holds.push(use_recipes(&upgraded, &id.to_string()).await);
        load.goes_on().await;
        assert_equal_states(&cluster, id as usize).await;
    }
    load.finish(&mut cluster, 1..=3).await;

    assert!(guard.state() != HoldState::Lost && waiter.is_waiting());
    let token = guard.token();
    guard.release().await.unwrap();
    assert!(soon(waiter.granted()).await.unwrap().token() > token);
    // The new rules cover what the release wrote.
    client.set_acl("/config/0", Acl::creator_only()).await.unwrap();
    assert_eq!(refusal(cluster.client().await.delete("/config/0").await), ErrorKind::NoAuth);

    cluster.member(1).stop(Signal::TERM).await;
    let mut old = tokio::process::Command::new(release());
    old.args(["serve", "--config"]).arg(cluster.member(1).home.join("zoo.cfg"));
    let refused = Process::spawn(&mut old).finish().await;
    assert!(
        refused.stderr.contains("needs a newer latchd") || refused.stderr.contains("Upgrade latchd"),
        "{refused:?}"
    );
}
