use std::time::Duration;

use futures_util::future::join_all;
use latchd_core::Error;
use latchd_replica::config::{MemberConfig, Suffrage};
use latchd_replica::{Change, ClientId};
use tokio::sync::oneshot;

use crate::faulty_disk::Health;
use crate::group::{Group, create, free_address, soon, until};

#[tokio::test]
async fn a_lone_member_keeps_its_tree_through_snapshots_and_restarts() {
    let mut group = Group::of(1).await;
    group.put(1, "/early", b"1").await;
    group.stop(1).await;
    group.start(1).await;
    group.outgrow_log(1).await;
    group.put(1, "/late", b"2").await;
    group.stop(1).await;
    group.start(1).await;
    assert_eq!(group.get(1, "/early").await.unwrap(), b"1");
    assert_eq!(group.get(1, "/late").await.unwrap(), b"2");
}

#[tokio::test]
async fn a_write_to_any_member_is_read_on_every_member_also_after_all_restart() {
    let mut group = Group::of(3).await;
    for writer in 1..=3 {
        group.put(writer, &format!("/{writer}"), b"x").await;
        for reader in 1..=3 {
            assert!(group.get(reader, &format!("/{writer}")).await.is_some());
        }
    }
    for id in 1..=3 {
        group.stop(id).await;
    }
    group.start_all().await;
    assert!(group.get(1, "/3").await.is_some());
}

#[tokio::test]
async fn a_silent_session_expires_and_one_with_heartbeats_lives() {
    for size in [1, 3] {
        let group = Group::of(size).await;
        let link = group.link(1).await;
        let live = group.open_session(1, Duration::from_secs(5)).await;
        let silent = group.open_session(1, Duration::from_secs(5)).await;
        link.write(create("/silent", b"", Some(silent))).await.unwrap();
        until("the silent session's node to go", async || {
            link.heartbeat(live).await.unwrap();
            group.get(1, "/silent").await.is_none().then_some(())
        })
        .await;
        assert_eq!(link.heartbeat(silent).await, Err(Error::SessionExpired));
        assert_eq!(link.heartbeat(live).await, Ok(Duration::from_secs(5)));
    }
}

#[tokio::test]
async fn writes_under_way_when_the_leader_stops_apply_once_and_in_order() {
    let mut group = Group::of(3).await;
    let (leader, link) = (group.leader().await, group.link(group.follower().await).await);
    let mut writes = Vec::new();
    for number in 0..400 {
        writes.push(link.write(create(&format!("/{number}"), b"", None)));
        tokio::task::yield_now().await;
        if number == 200 {
            group.stop(leader).await;
        }
    }
    let outcomes = soon("the writes", join_all(writes)).await;
    assert!(outcomes.into_iter().map(|outcome| outcome.unwrap().zxid).is_sorted());
}

#[tokio::test]
async fn a_small_write_passes_another_clients_backlog_which_keeps_its_order() {
    const BACKLOG: usize = 40;
    let group = Group::of(1).await;
    let [busy, other] = [(); 2].map(|()| ClientId::fresh());
    let (busy, other) = (group.link(1).await.for_client(busy), group.link(1).await.for_client(other));
    group.disks[&1].set(Health::SyncsStall);
    let large = |number| busy.write(create(&format!("/{number}"), &[0; 1 << 20], None));
    let backlog: Vec<_> = (0..BACKLOG).map(large).collect();
    let (read, nodes) = oneshot::channel();
    busy.after_writes(move |view| read.send(view.state().node_count()).unwrap());
    let small = other.write(create("/small", b"", None));
    let before = busy.read(|view| view.state().node_count());
    group.disks[&1].set(Health::Sound);

    let zxids: Vec<_> =
        soon("the writes", join_all(backlog)).await.into_iter().map(|done| done.unwrap().zxid).collect();
    assert!(zxids.is_sorted() && small.await.unwrap().zxid < zxids[BACKLOG / 4]);
    assert_eq!(nodes.await.unwrap(), before + BACKLOG as u64 + 1);
}

#[tokio::test]
async fn past_the_limit_on_waiting_writes_only_the_client_that_has_them_is_refused() {
    let mut group = Group::plan(1);
    // The limit is a sixteenth of this.
    group.configs.get_mut(&1).unwrap().tree_bytes_limit = 128 << 20;
    group.start(1).await;
    let [busy, other] = [(); 2].map(|()| ClientId::fresh());
    let (busy, other) = (group.link(1).await.for_client(busy), group.link(1).await.for_client(other));
    group.disks[&1].set(Health::SyncsStall);
    let flood: Vec<_> =
        (0..20).map(|number| busy.write(create(&format!("/{number}"), &[0; 1 << 20], None))).collect();
    let modest = other.write(create("/modest", &[0; 100_000], None));
    assert!(busy.is_congested());
    group.disks[&1].set(Health::Sound);

    let errors: Vec<_> =
        soon("the writes", join_all(flood)).await.into_iter().filter_map(Result::err).collect();
    assert!(!errors.is_empty() && errors.iter().all(|failed| failed.error == Error::Overloaded));
    soon("the other's write", modest).await.unwrap();
}

#[tokio::test]
async fn a_member_behind_the_log_catches_up_from_a_snapshot() {
    let mut group = Group::of(3).await;
    let (leader, behind) = (group.leader().await, group.follower().await);
    group.stop(behind).await;
    group.put(leader, "/missed", b"x").await;
    group.outgrow_log(leader).await;
    group.start(behind).await;
    assert!(group.get(behind, "/missed").await.is_some());
    group.put(behind, "/after", b"x").await;
}

#[tokio::test]
async fn a_member_without_a_quorum_breaks_its_link_and_serves_again_with_one() {
    let mut group = Group::of(3).await;
    let leader = group.leader().await;
    let (link, others) = (group.link(leader).await, (1..=3).filter(|id| *id != leader));
    for id in others.clone() {
        group.stop(id).await;
    }
    let outcome = soon("the write to fail", link.write(create("/unsure", b"", None))).await;
    assert_eq!(outcome.unwrap_err().error, Error::NoQuorum);
    assert!(link.read_index().await.is_err() && group.member(leader).link().is_err());
    group.start(others.min().unwrap()).await;
    group.put(leader, "/sure", b"").await;
}

#[tokio::test]
async fn a_watch_that_resumes_right_behind_a_write_finds_that_write() {
    let group = Group::of(1).await;
    let link = group.link(1).await;
    let (before, (done, found)) = (link.read(|view| view.state().zxid()), tokio::sync::oneshot::channel());
    link.submit(create("/a", b"", None), |_, _| ());
    link.after_writes(move |view| done.send(view.changes_after(before).unwrap().count()).unwrap());
    assert_eq!(soon("the read", found).await, Ok(1));
}

#[tokio::test]
async fn an_empty_voter_joins_though_its_settings_name_only_one_of_the_others() {
    let mut group = Group::of(3).await;
    group.stop(3).await;
    std::fs::remove_dir_all(&group.configs[&3].data_dir).unwrap();
    group.put(1, "/early", b"").await;
    let added = MemberConfig { peer_address: free_address(), suffrage: Suffrage::Voter };
    let mut members = group.configs[&1].members.clone();
    members.insert(4, added.clone());
    group.configure(4, members);
    group.start(4).await;
    soon("member 4 to be added", group.member(1).change(Change::Add(4, added))).await.unwrap();
    until("member 2 to be removed", async || {
        let _ = group.member(1).change(Change::Remove(2)).await;
        group.member(1).status().members.iter().all(|member| member.id != 2).then_some(())
    })
    .await;
    group.put(1, "/late", b"").await;
    group.start(3).await;
    assert!(group.get(3, "/late").await.is_some());
}

#[tokio::test]
async fn a_leader_and_one_follower_confirm_a_read_only_if_they_are_a_quorum() {
    for (voters, is_quorum) in [(3, true), (5, false)] {
        let mut group = Group::of(voters).await;
        let (leader, follower) = (group.leader().await, group.follower().await);
        group.put(leader, "/value", b"new").await;
        let link = group.link(follower).await;
        for id in (1..=voters).filter(|id| ![leader, follower].contains(id)) {
            group.stop(id).await;
        }
        assert_eq!(soon("a round", link.read_index()).await.is_ok(), is_quorum);
    }
}
