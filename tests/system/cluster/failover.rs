use std::cell::Cell;
use std::fs;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use latchd_client::{EventKind, HoldState};
use rustix::process::Signal;

use super::load::Load;
use crate::harness::{Cluster, Member, Process, QUICK_ELECTIONS, SHORT_SESSION, soon, until};

#[tokio::test]
async fn five_hundred_commands_count_to_five_hundred_while_five_leaders_are_killed() {
    let mut cluster = Cluster::start(3, "").await;
    let (count, tokens) = (cluster.folder.path().join("count"), cluster.folder.path().join("tokens"));
    fs::write(&count, "0").unwrap();
    let add_one = "read n < count; echo $((n + 1)) > count; echo $LATCHD_TOKEN >> tokens";
    let commands: Vec<_> =
        (0..500).map(|_| cluster.command(&["lock", "/l", "--", "sh", "-c", add_one])).collect();
    // However fast the commands are, some are left for each kill.
    let allowed = Cell::new(0);
    let counting =
        stream::iter(commands).enumerate().for_each_concurrent(8, async |(number, mut command)| {
            until(async || number < allowed.get()).await;
            Process::spawn(&mut command).finish().await.success();
        });
    let done = || fs::read_to_string(&tokens).unwrap_or_default().lines().count();
    let killing = async {
        for _ in 0..5 {
            let leader = cluster.leader().await;
            allowed.update(|count| count + 100);
            // One at a time, so that only a stall runs out of patience.
            for count in done()..=allowed.get() - 50 {
                until(async || done() >= count).await;
            }
            cluster.member(leader).restart().await;
        }
    };
    tokio::join!(counting, killing);
    assert_eq!(fs::read_to_string(count).unwrap(), "500\n");
    let tokens = fs::read_to_string(tokens).unwrap();
    assert!(tokens.lines().map(|token| token.parse::<u64>().unwrap()).is_sorted_by(|a, b| a < b));
}

#[tokio::test]
async fn killing_every_member_at_once_loses_no_acknowledged_write() {
    let mut cluster = Cluster::start(3, "snapSizeLimitInKb=64\n").await;
    let load = Load::start(&mut cluster).await;
    for _ in 0..3 {
        cluster.members.iter().for_each(|member| member.signal(Signal::STOP));
        for member in &mut cluster.members {
            member.kill().await;
        }
        cluster.members.iter_mut().for_each(Member::spawn);
        load.goes_on().await;
    }
    load.finish(&mut cluster, 1..=3).await;
}

#[tokio::test]
async fn a_rolling_restart_gives_no_error_and_keeps_holds_places_and_watches() {
    let mut cluster = Cluster::start(3, "").await;
    let load = Load::start(&mut cluster).await;
    let client = cluster.client().await;
    let (session, guard) = (client.session_id(), client.lock("/l").acquire().await.unwrap());
    let first = client.lock("/l").request().in_line().await.unwrap();
    let second = cluster.client().await.lock("/l").request().in_line().await.unwrap();
    let mut watch = client.watch("/steps").recursive().changes_only().start().await.unwrap();
    client.create("/steps", "").await.unwrap();

    for (id, signal) in
        [Signal::TERM, Signal::KILL].into_iter().flat_map(|signal| (1..=3).map(move |id| (id, signal)))
    {
        assert_eq!(cluster.member(id).stop(signal).await, (signal == Signal::TERM).then_some(0));
        client.set("/steps", "").await.unwrap();
        cluster.member(id).spawn();
        cluster.member(id).ready().await;
    }

    load.finish(&mut cluster, 1..=3).await;
    assert_eq!((client.session_id(), guard.state()), (session, HoldState::Held));
    assert!(first.is_waiting());
    guard.release().await.unwrap();
    let guard = soon(first.granted()).await.unwrap();
    assert!(second.is_waiting());
    guard.release().await.unwrap();
    drop(soon(second.granted()).await.unwrap());

    // A member that has just started may have to give the state afresh, and then says so.
    let mut version = -1;
    while version < 6 {
        let changes = soon(watch.next()).await.unwrap();
        for event in changes.events {
            let (seen, kind) = (event.stat.unwrap().version, event.kind());
            assert!(changes.reset || seen == version + 1, "{kind:?} at version {seen} after {version}");
            assert_ne!(kind, EventKind::Deleted);
            version = seen;
        }
    }
}

#[tokio::test]
async fn sigterm_hands_the_lead_over_before_the_exit() {
    let mut cluster = Cluster::start(3, "").await;
    let (leader, load) = (cluster.leader().await, Load::start(&mut cluster).await);
    assert_eq!(cluster.member(leader).stop(Signal::TERM).await, Some(0));
    let log = cluster.member(leader).log();
    assert!(log.split_once("stopping").unwrap().1.contains("a leader was elected"), "{log}");
    load.finish(&mut cluster, (1..=3).filter(|id| *id != leader)).await;
}

#[tokio::test]
async fn a_frozen_leader_that_wakes_expires_no_session_that_others_kept_alive() {
    let mut cluster = Cluster::start(3, QUICK_ELECTIONS).await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let builder = cluster.member(follower).builder().only_given_servers();
    let holder = builder.session_timeout(2 * SHORT_SESSION).connect().await.unwrap();
    let guard = holder.lock("/kept").acquire().await.unwrap();
    // This one has nobody but the leader. Its expiry shows that the freeze has lasted a whole timeout.
    let stranded = cluster.member(leader).builder().only_given_servers().session_timeout(2 * SHORT_SESSION);
    let lost = stranded.connect().await.unwrap().lock("/lost").acquire().await.unwrap();

    cluster.member(leader).signal(Signal::STOP);
    let _taken = soon(holder.lock("/lost").acquire()).await.unwrap();
    assert_eq!(lost.state(), HoldState::Lost);
    cluster.member(leader).signal(Signal::CONT);

    cluster.leader().await;
    cluster.run(&["cluster", "transfer-leader", &leader.to_string()]).await.success();
    holder.create("/written", "").fence(guard.fence()).await.unwrap();
    assert_eq!(guard.state(), HoldState::Held);
}

#[tokio::test]
async fn a_dead_session_expires_though_leaders_change_more_often_than_its_timeout() {
    let mut cluster = Cluster::start(3, "").await;
    let live = cluster.client().await.lock("/live").acquire().await.unwrap();
    let mut dead =
        cluster.spawn(&["lock", "/dead", "--session-timeout", "6s", "--", "sh", "-c", "echo held; cat"]);
    assert_eq!(dead.line().await, "held");
    dead.signal(Signal::KILL);

    let (admin, lock) = (cluster.members[0].admin().cluster().unwrap(), cluster.client().await.lock("/dead"));
    let mut terms = 0;
    while !lock.inspect().await.unwrap().holders.is_empty() {
        // At least a third of each term counts, so 36 of them make the timeout.
        assert!(terms < 72, "the session outlived {terms} terms");
        drop(admin.transfer_leader(None).await);
        tokio::time::sleep(Duration::from_millis(500)).await;
        terms += 1;
    }
    cluster.leader().await;
    assert_ne!(live.state(), HoldState::Lost);
}
