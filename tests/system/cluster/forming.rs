use latchd_client::Role;
use rustix::process::Signal;

use super::load::Load;
use crate::harness::files::files_ending;
use crate::harness::{Cluster, Member, Port, QUICK_ELECTIONS, until};

#[tokio::test]
async fn founding_needs_every_voter() {
    let mut cluster = Cluster::configure(3, "");
    cluster.members[..2].iter_mut().for_each(Member::spawn);
    cluster.member(2).unready("members [3] do not answer").await;
    let admin = cluster.builder().cluster().unwrap();
    until(async || {
        let members = admin.status().await.unwrap().members;
        members.iter().map(|member| member.role()).eq([Role::Looking, Role::Looking, Role::Unreachable])
    })
    .await;
    assert_eq!(admin.status().await.unwrap().term, 0, "a campaign without every voter began a term");
    cluster.member(3).spawn();
    cluster.leader().await;
}

#[tokio::test]
async fn two_members_that_lose_their_disks_found_no_new_cluster() {
    let mut cluster = Cluster::start(3, QUICK_ELECTIONS).await;
    cluster.client().await.create("/kept", "").await.unwrap();
    cluster.settle().await;
    for member in &mut cluster.members {
        member.kill().await;
    }
    for member in &mut cluster.members[..2] {
        member.wipe();
        member.spawn();
    }
    cluster.member(1).unready("founding a cluster needs every voter").await;
    cluster.member(3).spawn();
    cluster.member(1).unready("its directory was empty").await;
}

#[tokio::test]
async fn a_wiped_member_whose_settings_name_only_itself_founds_nothing_beside_its_cluster() {
    let mut cluster = Cluster::start(3, "").await;
    cluster.settle().await;
    let id = cluster.follower().await;
    let member = cluster.member(id);
    member.kill().await;
    member.wipe();
    member.configure(&format!("{}latchd.electionTimeout=10s\n", member.line("")));
    member.spawn();
    member.unready("its settings must name that cluster's voters").await;
}

#[tokio::test]
async fn a_new_clusters_tokens_are_above_the_last_ones_however_soon_it_follows() {
    let (mut node, mut last) = (Cluster::lone().await, 0);
    for round in 0..9 {
        let token = node.client().await.lock(format!("/{round}")).acquire().await.unwrap().token();
        assert!(token > std::mem::replace(&mut last, token), "round {round}");
        node.member(1).kill().await;
        // Each start is a new leader.
        if round % 3 == 2 {
            node.member(1).wipe();
        }
        node.member(1).spawn();
    }
}

#[tokio::test]
async fn members_that_all_return_on_new_addresses_are_listed_there() {
    let mut cluster = Cluster::configure(3, "");
    for _ in 0..2 {
        let line = |member: &Member| member.line(&format!(":participant;{}", member.address()));
        let lines: String = cluster.members.iter().map(line).collect();
        for member in &mut cluster.members {
            member.configure(&format!("{lines}{QUICK_ELECTIONS}"));
            member.spawn();
        }
        let client = cluster.client().await;
        until(async || {
            client.get("/zookeeper/config").await.is_ok_and(|node| node.bytes().starts_with(lines.as_bytes()))
        })
        .await;
        let expected: Vec<_> =
            cluster.members.iter().map(|it| (it.peer_port.address(), it.address())).collect();
        until(async || {
            let listed =
                cluster.status().await.members.into_iter().map(|it| (it.peer_address, it.client_address));
            listed.eq(expected.iter().cloned())
        })
        .await;
        for member in &mut cluster.members {
            member.kill().await;
            (member.port, member.peer_port) = (Port::reserve(), Port::reserve());
        }
    }
}

#[tokio::test]
async fn a_member_outlives_a_hangup() {
    let mut node = Cluster::lone().await;
    let client = node.client().await;
    [Signal::HUP, Signal::USR1].into_iter().for_each(|signal| node.member(1).signal(signal));
    client.create("/after", "").await.unwrap();
    assert_eq!(node.member(1).stop(Signal::TERM).await, Some(0));
}

#[tokio::test]
async fn among_equal_logs_the_highest_id_wins_and_otherwise_the_newest_log() {
    let mut cluster = Cluster::start(3, "").await;
    assert_eq!(cluster.run(&["cluster", "transfer-leader", "2", "--json"]).await.json()["leader_id"], 2);
    assert_eq!(cluster.settle().await, 2);
    cluster.member(2).kill().await;
    assert_eq!(cluster.leader().await, 3);

    // Member 1 has the first entry of that term, and member 2 has not.
    cluster.member(3).kill().await;
    cluster.member(2).spawn();
    assert_eq!(cluster.leader().await, 1);
}

#[tokio::test]
async fn members_that_return_do_not_disturb_the_leader() {
    let mut cluster = Cluster::start(3, "").await;
    // The leader is the one that the others would outrank.
    cluster.run(&["cluster", "transfer-leader", "1"]).await.success();
    assert_eq!(cluster.leader().await, 1);
    let before = cluster.status().await;
    for id in [2, 3, 2, 3] {
        cluster.member(id).restart().await;
    }
    let after = cluster.status().await;
    assert_eq!((after.leader_id, after.term), (Some(1), before.term));
}

#[tokio::test]
async fn an_observer_serves_and_counts_for_no_quorum() {
    let mut cluster = Cluster::configure(3, "");
    let line = |member: &Member| member.line(if member.id == 3 { ":observer" } else { "" });
    let lines: String = cluster.members.iter().map(line).collect();
    for member in &mut cluster.members {
        member.configure(&format!("{lines}{QUICK_ELECTIONS}"));
        member.spawn();
    }
    let follower = cluster.follower().await;
    assert_eq!(cluster.member(3).mode().await.unwrap(), "observer");
    let guard = cluster.member(3).client().await.lock("/l").acquire().await.unwrap();
    assert!(cluster.member(1).client().await.lock("/l").try_acquire().await.unwrap().is_none());
    guard.release().await.unwrap();

    cluster.member(follower).kill().await;
    cluster.member(3).unready("no quorum").await;
}

#[tokio::test]
async fn a_member_far_behind_catches_up_from_a_snapshot_while_writes_go_on() {
    let mut cluster = Cluster::start(3, "snapSizeLimitInKb=256\n").await;
    let (load, behind) = (Load::start(&mut cluster).await, cluster.follower().await);
    cluster.member(behind).stop(Signal::TERM).await;
    // Each of these is worth a snapshot, and the third snapshot drops the log that the member needs.
    let client = cluster.client().await;
    let others: Vec<_> = cluster.members.iter().filter(|member| member.id != behind).collect();
    let newest_snapshot = |member: &Member| files_ending(&member.data_dir(), ".snap").pop();
    for _ in 0..3 {
        for member in &others {
            let before = newest_snapshot(member);
            client.create("/large-", vec![0; 600 << 10]).sequential().await.unwrap();
            until(async || newest_snapshot(member) != before).await;
        }
    }
    cluster.member(behind).spawn();
    cluster.member(behind).ready().await;
    until(async || cluster.member(behind).log().contains("caught up from the leader's snapshot")).await;
    load.finish(&mut cluster, [behind]).await;
}

#[tokio::test]
async fn peers_may_be_named_by_host_name() {
    let mut cluster = Cluster::configure(3, "");
    let lines: String =
        cluster.members.iter().map(|member| member.line("").replace("127.0.0.1", "localhost")).collect();
    for member in &mut cluster.members {
        member.configure(&lines);
        member.spawn();
    }
    let leader = cluster.leader().await;
    for name in
        ["role{role=\"leader\"} 1", "term", "elections_total", "commit_duration_seconds", "lag_entries"]
    {
        let series = format!("\nlatchd_raft_{name}");
        until(async || cluster.member(leader).page("/metrics").await.contains(&series)).await;
    }
}
