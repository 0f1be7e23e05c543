use std::fs;
use std::time::{Duration, Instant};

use latchd_client::{ErrorKind, HoldState};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::http::post;
use crate::harness::wire::fetch;
use crate::harness::{BRIEF_SESSIONS, Cluster, Member, Port, SHORT_SESSION, refusal, soon, until};

/// A restore waits out the longest session or lease that its backup allowed.
async fn start(size: u64) -> Cluster {
    Cluster::start(size, &format!("maxSessionTimeout={0}\nlatchd.maxLease={0}", SHORT_SESSION.as_millis()))
        .await
}

async fn token(cluster: &Cluster) -> u64 {
    cluster.client().await.lock("/l").acquire().await.unwrap().token()
}

async fn destroy(members: &mut [Member]) {
    for member in members {
        member.kill().await;
        member.wipe();
    }
}

#[tokio::test]
async fn members_told_to_join_wait_for_the_restored_one_and_found_nothing() {
    let mut cluster = start(3).await;
    cluster.client().await.create("/saved", "value").await.unwrap();
    cluster.run(&["backup", "backup"]).await.success();
    destroy(&mut cluster.members).await;
    for id in [2, 3] {
        cluster.member(id).spawn_with(&["--join"]);
        cluster.member(id).unready("it was told to join").await;
    }
    cluster.run(&["cluster", "status"]).await.failure(1, "it was told to join");
    cluster.restore(1, "backup").await.success();
    cluster.member(1).spawn_with(&["--join"]);
    cluster.leader().await;
    assert_eq!(cluster.member(3).client().await.get("/saved").await.unwrap().bytes(), b"value");
}

#[tokio::test]
async fn empty_members_that_start_first_wait_for_the_restored_one() {
    let mut cluster = start(3).await;
    cluster.client().await.create("/saved", "value").await.unwrap();
    cluster.run(&["backup", "backup"]).await.success();
    destroy(&mut cluster.members).await;
    cluster.restore(1, "backup").await.success();
    cluster.members[1..].iter_mut().for_each(Member::spawn);
    cluster.member(3).unready("founding a cluster needs every voter").await;
    cluster.member(1).spawn();
    assert_eq!(cluster.client().await.get("/saved").await.unwrap().bytes(), b"value");
}

#[tokio::test]
async fn a_restore_waits_for_the_longest_lock_delay_too() {
    let mut node = start(1).await;
    // It may be taken again after the backup.
    node.run(&["lock", "/l", "--delay", "90s", "--", "true"]).await.success();
    node.run(&["backup", "backup"]).await.success();
    node.member(1).kill().await;
    for (flags, delay_ms) in [(&["--lock-delay", "5s"][..], 5_000), (&[], 90_000)] {
        node.member(1).wipe();
        let restore = [&["restore", "backup", "--config", "1/zoo.cfg", "--json"], flags].concat();
        assert_eq!(node.run(&restore).await.json()["wait_ms"], SHORT_SESSION.as_millis() as u64 + delay_ms);
    }
    node.member(1).spawn();
    node.member(1).unready("waits 96s").await;
}

#[tokio::test]
async fn a_restore_waits_out_the_longest_lease_that_either_cluster_allows() {
    let mut node = Cluster::start(1, "latchd.maxLease=5m").await;
    node.run(&["backup", "backup"]).await.success();
    node.member(1).kill().await;
    for (settings, wait_ms) in [("latchd.maxLease=6m", 360_000), (BRIEF_SESSIONS, 300_000)] {
        node.member(1).wipe();
        node.member(1).configure(settings);
        let restored = node.run(&["restore", "backup", "--config", "1/zoo.cfg", "--json"]).await;
        assert_eq!(restored.json()["wait_ms"], wait_ms);
    }
    node.member(1).spawn();
    node.member(1).unready("waits 300s").await;
    let asked = post(&node.servers(), "Lock/Acquire", json!({"path": "/l", "lease_ms": 1000})).await;
    assert_eq!(asked.refusal(), (503, "NOT_READY", "NOT_APPLIED"));
}

#[tokio::test]
async fn a_lock_waits_out_a_delay_that_came_into_use_after_the_backup() {
    const HOUR: Duration = Duration::from_secs(3600);
    let mut node = Cluster::start(1, BRIEF_SESSIONS).await;
    node.run(&["backup", "backup"]).await.success();
    node.member(1).kill().await;
    node.revive("backup").await;
    let client = node.client().await;
    assert!(client.lock("/l").delay(HOUR).try_acquire().await.unwrap().is_none());
    assert!(client.read_lock("/shared").delay(HOUR).try_acquire().await.unwrap().is_none());
    assert!(client.locks("/l").await.unwrap()[0].holders[0].expired);
    assert!(client.lock("/other").try_acquire().await.unwrap().is_some());
    let kazoos = client.create("/l/0__lock__", "").ephemeral().sequential().await;
    assert_eq!(refusal(kazoos), ErrorKind::WrongKind);

    // A lock has one stand-in, and its release is for good.
    assert!(client.lock("/mixed").delay(HOUR / 60).try_acquire().await.unwrap().is_none());
    assert!(client.lock("/mixed").delay(HOUR).try_acquire().await.unwrap().is_none());
    assert_eq!(client.children("/mixed").await.unwrap().len(), 1);
    node.run(&["locks", "release", "/mixed"]).await.success();
    node.member(1).restart().await;
    assert!(client.lock("/mixed").delay(HOUR).try_acquire().await.unwrap().is_some());
    drop(soon(client.lock("/short").delay(Duration::from_secs(3)).acquire()).await.unwrap());

    node.member(1).kill().await;
    node.member(1).wipe();
    node.member(1).configure(BRIEF_SESSIONS);
    node.run(&["restore", "backup", "--config", "1/zoo.cfg", "--lock-delay", "0s"]).await.success();
    node.member(1).configure("");
    node.member(1).spawn();
    assert!(node.client().await.lock("/l").delay(HOUR).try_acquire().await.unwrap().is_some());
}

#[tokio::test]
async fn no_restore_repeats_an_id() {
    let mut node = Cluster::start(1, BRIEF_SESSIONS).await;
    let reserve =
        async |node: &Cluster| -> i64 { node.run(&["ids", "/ids"]).await.success().trim().parse().unwrap() };
    assert_eq!(reserve(&node).await, 1);
    node.run(&["backup", "backup"]).await.success();
    let mut last = reserve(&node).await;
    for _ in 0..2 {
        node.member(1).kill().await;
        node.revive("backup").await;
        let first = reserve(&node).await;
        assert!(first > last, "{first} after {last}");
        last = reserve(&node).await;
        assert_eq!(last, first + 1);
    }
}

#[tokio::test]
async fn a_watch_starts_afresh_after_a_restore_and_after_a_wipe() {
    let mut cluster = start(1).await;
    let client = cluster.client().await;
    client.create("/data", "old").await.unwrap();
    cluster.run(&["backup", "backup"]).await.success();
    client.set("/data", "new").await.unwrap();
    let mut watch = client.watch("/data").start().await.unwrap();
    soon(watch.next()).await.unwrap();
    let mut next = async || {
        let update = soon(watch.next()).await.unwrap();
        (update.reset, update.events.len())
    };

    destroy(&mut cluster.members).await;
    cluster.revive("backup").await;
    assert_eq!(next().await, (true, 1));
    destroy(&mut cluster.members).await;
    cluster.member(1).spawn();
    assert_eq!(next().await, (true, 0));
}

#[tokio::test]
async fn a_local_cluster_starts_from_a_backup() {
    let (node, ports) = (start(1).await, Port::reserve_run(6));
    node.client().await.create("/saved", "value").await.unwrap();
    node.run(&["backup", "backup"]).await.success();
    let port = ports[0].number.to_string();
    let local =
        node.spawn(&["cluster", "local", "--restore", "backup", "--port", &port, "--data-dir", "local"]);
    // Rather than sit the wait out, it looks at what the last member has been sent.
    let sent = async || fetch(&ports[2].address(), "/api/tree?name=/saved", "").await;
    until(async || sent().await.contains(r#""text":"value""#)).await;
    local.signal(Signal::TERM);
    local.finish().await.failure(0, "the cluster serves in 60s");
}

#[tokio::test]
async fn each_restore_of_one_file_starts_a_new_cluster_with_higher_tokens() {
    let mut cluster = start(3).await;
    let client = cluster.client().await;
    client.create("/saved", "value").await.unwrap();
    client.create("/ephemeral", "").ephemeral().await.unwrap();
    cluster.run(&["backup", "backup"]).await.success();
    client.create("/later", "").await.unwrap();
    // Tokens of later terms than the backup knows.
    cluster.run(&["cluster", "transfer-leader"]).await.success();
    let mut cluster_ids = vec![cluster.status().await.cluster_id];

    for restored in [1, 2] {
        let old_holder = cluster.client().await.lock("/l").acquire().await.unwrap();
        destroy(&mut cluster.members).await;
        let began = Instant::now();
        let finished = cluster.restore(restored, "backup").await;
        assert!(finished.stderr.contains("the old cluster must be stopped first"), "{finished:?}");
        finished.success();
        cluster.member(restored).spawn();
        cluster.member(restored).unready("").await;
        cluster.members.iter_mut().filter(|member| member.id != restored).for_each(Member::spawn);

        assert!(token(&cluster).await > old_holder.token());
        assert!(began.elapsed() >= SHORT_SESSION && old_holder.state() == HoldState::Lost);
        cluster.leader().await;
        let client = cluster.member(3).client().await;
        assert_eq!(client.get("/saved").await.unwrap().bytes(), b"value");
        for gone in ["/ephemeral", "/later"] {
            assert_eq!(client.exists(gone).await.unwrap(), None);
        }
        let id = cluster.status().await.cluster_id;
        assert!(!cluster_ids.contains(&id));
        cluster_ids.push(id);
    }
}

#[tokio::test]
async fn one_surviving_directory_recovers_a_lost_quorum_and_no_old_member_can_join() {
    let mut cluster = start(3).await;
    // Without member 2, a write is acknowledged only once member 1 has it on disk.
    destroy(&mut cluster.members[1..2]).await;
    cluster.member(1).client().await.create("/saved", "value").await.unwrap();
    let old_token = token(&cluster).await;
    let survivor = cluster.member(1).data_dir().display().to_string();
    let salvage = ["backup", "backup", "--from-dir", &survivor];
    cluster.run(&salvage).await.failure(1, "is in use");
    for id in [1, 3] {
        cluster.member(id).kill().await;
    }

    cluster.run(&salvage).await.success();
    cluster.restore(1, "backup").await.failure(1, "already holds data");
    cluster.member(1).wipe();
    cluster.restore(1, "backup").await.success();
    cluster.members[..2].iter_mut().for_each(Member::spawn);
    assert!(token(&cluster).await > old_token);
    assert_eq!(cluster.client().await.get("/saved").await.unwrap().bytes(), b"value");

    cluster.member(3).spawn();
    cluster.member(3).unready("belongs to another cluster").await;
    destroy(&mut cluster.members[2..]).await;
    cluster.member(3).spawn();
    cluster.member(3).ready().await;
}

#[tokio::test]
async fn damage_is_found_by_verify_and_never_restored() {
    let mut cluster = Cluster::lone().await;
    cluster.client().await.create("/saved", [7; 1000]).await.unwrap();
    cluster.run(&["backup", "backup"]).await.success();
    cluster.member(1).kill().await;
    let data_dir = cluster.member(1).data_dir().display().to_string();
    for sound in ["backup", &data_dir] {
        assert!(cluster.run(&["verify", sound]).await.success().contains("no damage found"));
    }
    cluster.run(&["verify", "."]).await.failure(1, "is not a latchd data directory");
    cluster.run(&["backup", "other", "--from-dir", "nowhere"]).await.failure(1, "nowhere");

    cluster.member(1).wipe();
    let file = cluster.folder.path().join("backup");
    let sound = fs::read(&file).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for damaged in [&flipped, &sound[..sound.len() - 1]] {
        fs::write(&file, damaged).unwrap();
        cluster.run(&["verify", "backup"]).await.failure(1, "backup is damaged");
        cluster.restore(1, "backup").await.failure(1, "backup is damaged");
    }
    assert_eq!(cluster.member(1).data_dir().read_dir().unwrap().count(), 1, "only myid is there");
}
