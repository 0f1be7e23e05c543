use rustix::process::Signal;

use super::load::Load;
use crate::harness::{Cluster, Member, QUICK_ELECTIONS, until};

async fn voters(cluster: &Cluster) -> Vec<u64> {
    cluster.status().await.members.iter().filter(|member| member.voter).map(|member| member.id).collect()
}

#[tokio::test]
async fn members_are_added_promoted_and_removed_with_no_downtime() {
    let mut cluster = Cluster::start(3, "").await;
    let (load, term) = (Load::start(&mut cluster).await, cluster.status().await.term);

    let fourth = cluster.enlist();
    fourth.spawn();
    fourth.unready("latchd cluster add").await;
    let address = fourth.peer_port.address();
    cluster.run(&["cluster", "add", "4", &address]).await.success();
    let fifth = cluster.enlist();
    fifth.spawn();
    fifth.unready("latchd cluster add").await;
    let address = fifth.peer_port.address();
    cluster.run(&["cluster", "add", "5", &address, "--observer"]).await.success();
    assert_eq!(voters(&cluster).await, [1, 2, 3, 4]);
    cluster.run(&["cluster", "promote", "5"]).await.success();
    assert_eq!(cluster.status().await.term, term, "there was an election");

    cluster.run(&["cluster", "transfer-leader", "1"]).await.success();
    assert_eq!(cluster.leader().await, 1);
    for id in [2, 1] {
        cluster.run(&["cluster", "remove", &id.to_string()]).await.success();
        cluster.member(id).unready("was removed").await;
        load.goes_on().await;
    }
    assert_eq!(voters(&cluster).await, [3, 4, 5]);

    // The two that were added are a quorum.
    for id in 1..=3 {
        cluster.member(id).kill().await;
    }
    load.finish(&mut cluster, [4, 5]).await;
}

#[tokio::test]
async fn a_lone_node_grows_into_a_cluster() {
    let mut cluster = Cluster::lone().await;
    cluster.client().await.create("/kept", "").await.unwrap();
    cluster.enlist();
    cluster.enlist();
    let lines: String = cluster.members.iter().map(|member| member.line("")).collect();
    let own_line = cluster.member(1).line("");
    cluster.member(1).configure(&format!("{own_line}latchd.join=true\n"));
    cluster.member(1).restart().await;
    for id in [2, 3] {
        cluster.member(id).configure(&lines);
        cluster.member(id).spawn();
        cluster.member(id).unready("latchd cluster add").await;
        let address = cluster.member(id).peer_port.address();
        cluster.run(&["cluster", "add", &id.to_string(), &address]).await.success();
    }
    assert_eq!(cluster.status().await.members[0].peer_address, cluster.member(1).peer_port.address());
    cluster.member(1).kill().await;
    cluster.member(3).client().await.set("/kept", "still").await.unwrap();
    assert!(cluster.member(1).log().contains("the settings do not name every voter"));

    for member in &mut cluster.members[1..] {
        member.kill().await;
    }
    cluster.member(1).wipe();
    cluster.member(1).configure(&format!("{own_line}latchd.join=true\n{QUICK_ELECTIONS}"));
    cluster.member(1).spawn();
    cluster.member(1).unready("it was told to join").await;
}

#[tokio::test]
async fn a_change_that_would_do_harm_is_refused() {
    let mut cluster = Cluster::start(3, "").await;
    cluster.run(&["cluster", "transfer-leader", "3"]).await.success();
    cluster.member(1).kill().await;
    let nobody = cluster.enlist().peer_port.address();
    for (change, says) in [
        (&["remove", "2"][..], "no quorum"),
        (&["remove", "9"], "there is no member 9"),
        (&["transfer-leader", "1"], "member 1 is not a voter that is up"),
        (&["add", "2", &nobody], "member 2 already exists"),
        (&["add", "4", &nobody], "cannot add member 4"),
    ] {
        cluster.run(&[&["cluster"], change].concat()).await.failure(1, says);
    }
    assert_eq!(voters(&cluster).await, [1, 2, 3]);
}

#[tokio::test]
async fn a_member_that_lost_its_disk_votes_only_once_it_has_caught_up() {
    let mut cluster = Cluster::start(3, QUICK_ELECTIONS).await;
    cluster.settle().await;
    cluster.member(3).kill().await;
    cluster.client().await.create("/on-1-and-2", "").await.unwrap();
    for id in [1, 2] {
        cluster.member(id).kill().await;
    }
    cluster.member(2).wipe();

    // If 2 voted for 3, the write would be lost. The pause gives them many chances to.
    for id in [2, 3] {
        cluster.member(id).spawn();
    }
    cluster.member(2).unready("its directory was empty").await;
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    assert_eq!(cluster.member(3).mode().await, None);

    cluster.member(1).spawn();
    cluster.leader().await;
    cluster.member(1).kill().await;
    cluster.member(2).client().await.set("/on-1-and-2", "kept").await.unwrap();
}

#[tokio::test]
async fn a_lost_disk_is_replaced_under_load() {
    let mut cluster = Cluster::start(3, "").await;
    let load = Load::start(&mut cluster).await;
    for id in [cluster.follower().await, cluster.leader().await] {
        cluster.member(id).kill().await;
        cluster.member(id).wipe();
        cluster.member(id).spawn();
        cluster.member(id).ready().await;
    }
    load.finish(&mut cluster, 1..=3).await;
}

#[tokio::test]
async fn a_member_of_another_cluster_is_refused_by_name() {
    let (mut ours, mut theirs) = (Cluster::start(3, "").await, Cluster::start(3, "").await);
    let their_id = theirs.status().await.cluster_id;
    for cluster in [&mut ours, &mut theirs] {
        cluster.member(3).stop(Signal::TERM).await;
    }
    let wrong_disk = theirs.member(3).data_dir();
    theirs.members.clear();
    ours.member(3).spawn_with(&["--data-dir", wrong_disk.to_str().unwrap()]);
    ours.member(3).unready("belongs to another cluster").await;
    let names_it = |member: &Member| member.log().contains(&their_id);
    until(async || ours.members[..2].iter().any(names_it)).await;
    ours.member(1).client().await.create("/undisturbed", "").await.unwrap();
}

#[tokio::test]
async fn a_second_process_with_a_members_id_is_refused_by_name() {
    let mut cluster = Cluster::start(3, "").await;
    let term = cluster.status().await.term;
    let mut twin = Member::new(3, cluster.folder.path().join("twin"));
    twin.configure(&[&cluster.members[0], &cluster.members[1], &twin].map(|member| member.line("")).concat());
    twin.spawn();
    twin.unready("duplicate id: member 3 is already running").await;
    cluster.member(3).client().await.create("/undisturbed", "").await.unwrap();
    assert_eq!(cluster.status().await.term, term);
}
