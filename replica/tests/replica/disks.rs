//! Members whose disks fill, fail or stall.

use std::time::Duration;

use latchd_core::{Command, Error, RequestId, Write};
use latchd_replica::config::Suffrage;

use crate::faulty_disk::Health;
use crate::group::{Group, create, soon, until};

/// Writes until that member refuses to.
async fn fill(group: &Group, id: u64) {
    group.disks[&id].set(Health::Full);
    let refusal = until("the disk to fill", async || {
        let write = create(&format!("/{}", rand::random::<u64>()), &[0; 20 << 10], None);
        group.link(id).await.write(write).await.err()
    });
    assert_eq!(refusal.await.error, Error::DiskFull);
}

#[tokio::test]
async fn a_full_disk_refuses_writes_serves_reads_and_recovers_by_itself() {
    let group = Group::of(1).await;
    group.put(1, "/before", b"x").await;
    fill(&group, 1).await;
    assert!(group.get(1, "/before").await.is_some());
    group.disks[&1].set(Health::Sound);
    until("room", async || group.link(1).await.write(create("/after", b"", None)).await.ok()).await;
}

#[tokio::test]
async fn a_leader_with_a_full_disk_hands_over() {
    let group = Group::of(3).await;
    let full = group.leader().await;
    fill(&group, full).await;
    let next = until("another leader", async || Some(group.leader().await).filter(|id| *id != full)).await;
    group.put(next, "/after", b"x").await;
}

#[tokio::test]
async fn a_failed_sync_stops_the_member_and_names_the_cause() {
    let group = Group::of(1).await;
    let link = group.link(1).await;
    group.disks[&1].set(Health::SyncsFail);
    let outcome = soon("the write to fail", link.write(create("/lost", b"", None))).await;
    assert_eq!(outcome.unwrap_err().error, Error::NoQuorum);
    let cause = soon("the member to fail", group.member(1).failed()).await.to_string();
    assert!(cause.contains("the platter is scratched"), "{cause}");
    assert!(group.member(1).link().is_err());
}

#[tokio::test]
async fn a_leader_that_stalls_on_its_disk_expires_no_session_that_is_kept_alive() {
    let group = Group::of(3).await;
    let (leader, follower) = (group.leader().await, group.follower().await);
    let timeout = Duration::from_secs(5);
    let (live, link) = (group.open_session(follower, timeout).await, group.link(follower).await);
    group.disks[&leader].set(Health::SyncsStall);
    // Its expiry shows that the stall has lasted a whole timeout.
    let silent = group.open_session(follower, timeout).await;
    until("the silent session to expire", async || {
        link.heartbeat(live).await.unwrap();
        link.read(|view| view.state().session(silent.session).is_none()).then_some(())
    })
    .await;
    group.disks[&leader].set(Health::Sound);
    group.put(leader, "/awake", b"").await;
    assert_eq!(link.heartbeat(live).await, Ok(timeout));
}

#[tokio::test]
async fn a_write_that_is_sent_again_to_a_full_disk_gets_its_first_answer() {
    let group = Group::of(1).await;
    let (link, by) = (group.link(1).await, group.open_session(1, Duration::from_secs(600)).await);
    let numbered = |path, id| match create(path, b"", Some(by)) {
        Command::Write(write) => Command::Write(Write { request: Some(RequestId(id)), ..write }),
        other => other,
    };
    let first = link.write(numbered("/a", 1)).await.unwrap();
    fill(&group, 1).await;
    assert_eq!(link.write(numbered("/a", 1)).await.unwrap().zxid, first.zxid);
    assert_eq!(link.write(numbered("/b", 2)).await.unwrap_err().error, Error::DiskFull);
}

#[tokio::test]
async fn an_only_voter_that_stops_while_founding_leads_again_beside_its_observer() {
    let mut group = Group::plan(2);
    for config in group.configs.values_mut() {
        config.members.get_mut(&2).unwrap().suffrage = Suffrage::Observer;
    }
    group.start(2).await;
    group.start(1).await;
    group.disks[&1].set(Health::IdentityStuck { was_tried: false });
    until("the founding to go as far as it can", async || {
        let was_tried = *group.disks[&1].0.0.lock() == Health::IdentityStuck { was_tried: true };
        let has_campaigned = group.member(1).status().own.term > 0;
        (was_tried && (!has_campaigned || group.member(2).status().own.applied > 0)).then_some(())
    })
    .await;
    group.stop(1).await;
    group.start(1).await;
    group.disks[&1].set(Health::Sound);
    group.put(2, "/founded", b"").await;
}
