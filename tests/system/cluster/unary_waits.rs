//! Unary calls that wait, while their callers and members come and go.

use std::time::Duration;

use latchd_client::Lock;
use latchd_proto::v1::lock_client::LockClient;
use latchd_proto::v1::queue_client::QueueClient;
use latchd_proto::v1::semaphore_client::SemaphoreClient;
use latchd_proto::v1::session_client::SessionClient;
use latchd_proto::v1::{AcquirePermitsRequest, AcquireRequest, Grant, SessionRequest, TakeRequest};
use rustix::process::Signal;
use tokio::task::JoinHandle;
use tonic::{Request, Status};

use super::stub::{acquire, channel, in_session, numbered, session};
use crate::harness::{Cluster, Member, QUICK_ELECTIONS, soon, until};

/// Sessions outlast the tests, so no expiry can take a claim away.
async fn start(size: u64) -> (Cluster, String) {
    let cluster = Cluster::start(size, &format!("maxSessionTimeout=1h\n{QUICK_ELECTIONS}")).await;
    let request = SessionRequest { timeout_ms: 3_600_000, ..session("") };
    let opened = SessionClient::new(channel(&cluster.members[0]).await).open(request).await;
    (cluster, opened.unwrap().into_inner().key)
}

/// Aborting it cancels the call.
async fn send(member: &Member, request: Request<AcquireRequest>) -> JoinHandle<Result<Grant, Status>> {
    let mut stub = LockClient::new(channel(member).await);
    tokio::spawn(async move { Ok(stub.acquire(request).await?.into_inner()) })
}

async fn until_waiting(lock: &Lock, count: u32) {
    until(async || lock.inspect().await.unwrap().waiter_count == count).await;
}

#[tokio::test]
async fn a_stalled_members_copy_does_not_free_the_lock_that_a_retry_was_granted() {
    const WAIT: Duration = Duration::from_secs(3);
    let (mut cluster, key) = start(3).await;
    let (leader, stalled) = (cluster.leader().await, cluster.follower().await);
    let lock = cluster.member(leader).client().await.lock("/l");
    let guard = lock.acquire().await.unwrap();
    let request = AcquireRequest { wait_ms: Some(WAIT.as_millis() as u64), ..acquire() };
    let first = send(cluster.member(stalled), numbered(&key, 1, request)).await;
    until(async || first.is_finished() || cluster.member(stalled).metric(WAITERS).await == 1).await;
    cluster.member(stalled).signal(Signal::STOP);

    let retry = send(cluster.member(leader), numbered(&key, 1, acquire())).await;
    guard.release().await.unwrap();
    // On a very slow machine the first copy's time was up before its member froze.
    let token = soon(retry).await.unwrap().ok().map(|grant| grant.token);
    tokio::time::sleep(WAIT).await;
    cluster.member(stalled).signal(Signal::CONT);
    drop(soon(first).await.unwrap());
    cluster.member(stalled).client().await.create("/after-all-that-it-had-queued", "").await.unwrap();
    assert_eq!(lock.inspect().await.unwrap().holders.first().map(|holder| holder.token), token);
}

const WAITERS: &str = "latchd_lock_waiters{recipe=\"lock\"}";

#[tokio::test]
async fn a_wait_whose_member_is_gone_holds_nothing_though_its_turn_comes() {
    let (mut cluster, key) = start(3).await;
    for (signal, comes_back) in [(Signal::TERM, true), (Signal::KILL, true), (Signal::KILL, false)] {
        let (leader, victim) = (cluster.leader().await, cluster.follower().await);
        let lock = cluster.member(leader).client().await.lock("/l");
        let guard = lock.acquire().await.unwrap();
        let waiting = send(cluster.member(victim), in_session(&key, acquire())).await;
        until_waiting(&lock, 1).await;
        cluster.member(victim).stop(signal).await;
        soon(waiting).await.unwrap().unwrap_err();
        guard.release().await.unwrap();
        if comes_back {
            cluster.member(victim).spawn();
        }
        soon(lock.acquire()).await.unwrap().release().await.unwrap();
    }
}

#[tokio::test]
async fn a_cancelled_wait_leaves_the_line_with_or_without_an_id() {
    let (node, key) = start(1).await;
    let lock = node.client().await.lock("/l");
    let _guard = lock.acquire().await.unwrap();
    for request in [in_session(&key, acquire()), numbered(&key, 1, acquire())] {
        let waiting = send(&node.members[0], request).await;
        until_waiting(&lock, 1).await;
        waiting.abort();
        until_waiting(&lock, 0).await;
    }
    let late = soon(send(&node.members[0], numbered(&key, 1, acquire())).await).await.unwrap().unwrap_err();
    assert_eq!(late.metadata().get("latchd-reason").unwrap(), "NOT_ACQUIRED");
}

#[tokio::test]
async fn a_copy_that_still_waits_is_granted_though_a_later_one_was_cancelled() {
    let (node, key) = start(1).await;
    let (member, lock) = (&node.members[0], node.client().await.lock("/l"));
    let guard = lock.acquire().await.unwrap();
    let first = send(member, numbered(&key, 1, acquire())).await;
    until_waiting(&lock, 1).await;
    let later = send(member, numbered(&key, 1, acquire())).await;
    until(async || member.metric(WAITERS).await == 2).await;
    later.abort();
    // An abandoned wait behind them shows when the grace period has passed.
    let behind = send(member, numbered(&key, 2, acquire())).await;
    until_waiting(&lock, 2).await;
    behind.abort();
    until_waiting(&lock, 1).await;
    guard.release().await.unwrap();
    assert_eq!(soon(first).await.unwrap().unwrap().hold, 1);
}

#[tokio::test]
async fn a_cancelled_take_does_not_starve_the_next_consumer() {
    let (node, key) = start(1).await;
    let queue = node.client().await.queue("/q");
    let mut stub = QueueClient::new(channel(&node.members[0]).await);
    let request = numbered(&key, 1, TakeRequest { path: "/q".into(), ..Default::default() });
    let gone = tokio::spawn(async move { stub.take(request).await });
    until(async || queue.counts().await.unwrap().consumers_waiting == 1).await;
    gone.abort();
    until(async || node.members[0].metric("latchd_lock_waiters{recipe=\"queue\"}").await == 0).await;
    let next = queue.request().in_line().await.unwrap();
    queue.put("item").await.unwrap();
    assert_eq!(soon(next.granted()).await.unwrap().data, b"item");
}

#[tokio::test]
async fn a_waiter_that_is_sent_again_with_a_larger_size_does_not_pass_the_limit() {
    let (node, key) = start(1).await;
    let client = node.client().await;
    let _permit = client.semaphore("/s", 1).acquire().await.unwrap();
    let stub = SemaphoreClient::new(channel(&node.members[0]).await);
    let send = |size| {
        let (mut stub, request) =
            (stub.clone(), AcquirePermitsRequest { path: "/s".into(), size, ..Default::default() });
        let request = numbered(&key, 1, request);
        tokio::spawn(async move { stub.acquire(request).await })
    };
    let _first = send(1);
    until(async || client.children("/s/locks").await.is_ok_and(|waiters| waiters.len() == 1)).await;
    soon(send(5)).await.unwrap().unwrap_err();
    assert_eq!(client.children("/s/leases").await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_request_id_that_is_used_for_another_path_is_refused() {
    let (node, key) = start(1).await;
    soon(send(&node.members[0], numbered(&key, 1, acquire())).await).await.unwrap().unwrap();
    let other = numbered(&key, 1, AcquireRequest { path: "/other".into(), ..acquire() });
    let refusal = soon(send(&node.members[0], other).await).await.unwrap().unwrap_err();
    assert_eq!(refusal.metadata().get("latchd-reason").unwrap(), "BAD_ARGUMENT");
    assert!(node.client().await.lock("/l").try_acquire().await.unwrap().is_none());
}
