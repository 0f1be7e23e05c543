//! Read-write locks, semaphores and multi-locks.

use std::time::Duration;

use futures_util::future::join_all;
use latchd_client::{ErrorKind, HoldState};
use tokio::sync::Barrier;

use crate::harness::{Cluster, Flow, HOLD, Process, Proxy, SHORT_SESSION, refusal, soon, until};

#[tokio::test]
async fn eight_commands_under_three_permits_reach_three_at_once_and_never_four() {
    let cluster = Cluster::lone().await;
    let (client, spawn) =
        (cluster.client().await, |_| cluster.spawn(&[&["lock", "/s", "--permits", "3"], HOLD].concat()));
    let mut commands: Vec<Process> = (0..8).map(spawn).collect();
    while !commands.is_empty() {
        let (running, waiting) = (commands.len().min(3) as u32, commands.len().saturating_sub(3) as u32);
        until(async || {
            let state = client.lock("/s").inspect().await.unwrap();
            assert!(state.holder_count <= 3);
            (state.holder_count, state.waiter_count) == (running, waiting)
        })
        .await;
        let holder = client.lock("/s").inspect().await.unwrap().holders.remove(0).label;
        let is_holder =
            |command: &Process| holder.ends_with(&format!("(pid {})", command.pid().as_raw_nonzero()));
        let done = commands.remove(commands.iter().position(is_holder).unwrap());
        assert_eq!(done.finish().await.success(), "running\n");
    }
}

#[tokio::test]
async fn eight_shared_commands_run_together_and_never_beside_an_exclusive_one() {
    let cluster = Cluster::lone().await;
    let (client, spawn) =
        (cluster.client().await, |kind| cluster.spawn(&[&["lock", "/rw", kind], HOLD].concat()));
    let counts = async || {
        client.lock("/rw").inspect().await.map(|state| (state.holder_count, state.waiter_count)).unwrap()
    };
    let mut readers: Vec<_> = (0..8).map(|_| spawn("--shared")).collect();
    join_all(readers.iter_mut().map(Process::line)).await;
    let mut writer = spawn("--exclusive");
    until(async || counts().await == (8, 1)).await;
    let late_reader = spawn("--shared");
    until(async || counts().await == (8, 2)).await;
    cluster.run(&["lock", "/rw", "--", "true"]).await.failure(1, "`latchd lock --shared` or `--exclusive`");
    cluster
        .run(&["lock", "/rw", "--permits", "2", "--", "true"])
        .await
        .failure(1, "in use as a read-write lock");

    join_all(readers.into_iter().map(Process::finish)).await;
    assert_eq!(writer.line().await, "running");
    assert_eq!(counts().await, (1, 1));
    writer.finish().await.success();
    assert_eq!(late_reader.finish().await.success(), "running\n");
}

#[tokio::test]
async fn a_downgrade_keeps_the_token_and_a_waiting_writer_out() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let writing = client.write_lock("/rw").acquire().await.unwrap();
    let (token, fence) = (writing.token(), writing.fence());
    let other = client.write_lock("/rw").request().in_line().await.unwrap();
    let reading = soon(writing.downgrade()).await.unwrap();
    assert_eq!(reading.token(), token);
    assert_eq!(refusal(client.create("/a", "").fence(fence).await), ErrorKind::Fenced);
    client.create("/a", "").fence(reading.fence()).await.unwrap();
    assert!(other.is_waiting());
    reading.release().await.unwrap();
    assert!(soon(other.granted()).await.unwrap().token() > token);
}

#[tokio::test]
async fn an_upgrade_is_refused() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let reading = client.read_lock("/rw").owner("me").acquire().await.unwrap();
    assert_eq!(refusal(client.write_lock("/rw").owner("me").acquire().await), ErrorKind::UpgradeRefused);
    reading.release().await.unwrap();
}

#[tokio::test]
async fn a_semaphores_holders_and_waiters_outlast_reconnects_and_another_size_is_refused() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let (steady, shaky) = (cluster.client().await, proxy.builder().connect().await.unwrap());
    let held = shaky.semaphore("/s", 3).permits(2).acquire().await.unwrap();
    let waiting = shaky.semaphore("/s", 3).permits(2).request().in_line().await.unwrap();
    proxy.reset();
    soon(shaky.sync()).await.unwrap();
    assert!(steady.semaphore("/s", 3).try_acquire().await.unwrap().is_none(), "it passed a waiter");
    assert_eq!(refusal(steady.semaphore("/s", 4).acquire().await), ErrorKind::WrongSize);
    assert_eq!(refusal(steady.semaphore("/s", 3).permits(4).acquire().await), ErrorKind::BadArgument);

    held.release().await.unwrap();
    let second = soon(waiting.granted()).await.unwrap();
    proxy.reset();
    until(async || second.state() == HoldState::Held && shaky.sync().await.is_ok()).await;
    assert_eq!(steady.lock("/s").inspect().await.unwrap().holder_count, 2);
    second.release().await.unwrap();
    steady.semaphore("/s", 4).permits(4).try_acquire().await.unwrap().unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_mutex_is_not_re_entered() {
    let cluster = Cluster::lone().await;
    let mutex = cluster.client().await.mutex("/m");
    let _held = mutex.acquire().await.unwrap();
    assert!(mutex.try_acquire().await.unwrap().is_none());
}

#[tokio::test]
async fn multi_locks_named_in_opposite_orders_do_not_deadlock_and_take_all_or_none() {
    let cluster = Cluster::lone().await;
    let (client, start) = (cluster.client().await, Barrier::new(2));
    let contend = async |paths: [&str; 2]| {
        let lock = cluster.client().await.multi_lock(paths);
        start.wait().await;
        for _ in 0..50 {
            lock.acquire().await.unwrap().release().await.unwrap();
        }
    };
    soon(join_all([["/a", "/b"], ["/b", "/a"]].map(contend))).await;

    let busy = client.lock("/b").acquire().await.unwrap();
    cluster.run(&["lock", "/a", "/b", "--wait", "0s", "--", "true"]).await.failure(75, "/a /b");
    assert_eq!(client.lock("/a").inspect().await.unwrap().holder_count, 0);
    busy.release().await.unwrap();
    let tokens = cluster
        .run(&["lock", "/b", "/a", "--", "sh", "-c", "echo $LATCHD_TOKEN $LATCHD_FENCE"])
        .await
        .success();
    assert!(
        matches!(tokens.split_whitespace().collect::<Vec<_>>()[..], [_, _, fence] if fence.starts_with("/b:")),
        "{tokens}"
    );
}

#[tokio::test]
async fn a_multi_lock_that_loses_a_claim_while_it_is_away_keeps_the_others_until_it_is_released() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let holder = proxy.builder().connect().await.unwrap();
    let (client, guard) = (cluster.client().await, holder.multi_lock(["/a", "/b"]).acquire().await.unwrap());
    proxy.set(Flow::Cut);
    cluster.run(&["locks", "release", "/a"]).await.success();
    proxy.set(Flow::Open);

    assert_eq!(soon(guard.lost()).await.kind(), ErrorKind::Lost);
    assert!(client.lock("/b").try_acquire().await.unwrap().is_none());
    drop(guard);
    drop(soon(client.lock("/b").acquire()).await.unwrap());
}

#[tokio::test]
async fn a_delay_keeps_an_expired_holders_lock_unowned() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let (client, doomed) =
        (cluster.client().await, proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap());
    let long = doomed.lock("/long").delay(Duration::from_secs(3600)).acquire().await.unwrap();
    let _short = doomed.lock("/short").delay(Duration::from_millis(300)).acquire().await.unwrap();
    proxy.set(Flow::Cut);
    drop(soon(client.lock("/short").acquire()).await.unwrap());

    assert!(client.lock("/long").try_acquire().await.unwrap().is_none());
    assert!(client.locks("/long").await.unwrap()[0].holders[0].expired);
    assert_eq!(refusal(client.create("/a", "").fence(long.fence()).await), ErrorKind::Fenced);
    cluster.members[0].admin().connect().await.unwrap().lock("/long").force_release().await.unwrap();
    assert!(client.lock("/long").try_acquire().await.unwrap().is_some());
}
