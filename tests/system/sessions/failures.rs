//! Sessions, holds and retries when the connection fails.

use std::time::Duration;

use futures_util::future::join_all;
use latchd_client::ErrorKind::{NoSession, NotAcquired, SessionExpired, Unavailable};
use latchd_client::{Client, HoldState, Outcome};
use rustix::process::Signal;

use crate::harness::{
    Cluster, Flow, Proxy, QUICK_ELECTIONS, SHORT_SESSION, eventually, refusal, soon, until,
};

/// A node, a client with a sound connection, and a proxy for those without.
async fn setting() -> (Cluster, Client, Proxy) {
    let cluster = Cluster::lone().await;
    let (direct, proxy) = (cluster.client().await, Proxy::to(cluster.servers()).await);
    (cluster, direct, proxy)
}

#[tokio::test]
async fn a_holder_that_is_cut_off_hears_before_another_is_granted() {
    let (_cluster, direct, proxy) = setting().await;
    let client = proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap();
    let guard = client.lock("/l").acquire().await.unwrap();
    let old_session = client.session_id();

    proxy.set(Flow::Stalled);
    let next = soon(direct.lock("/l").acquire()).await.unwrap();
    assert_eq!(guard.state(), HoldState::Lost);
    assert_eq!(guard.lost().await.kind(), SessionExpired);
    assert!(next.token() > guard.token());

    proxy.reset();
    soon(client.lock("/other").acquire()).await.unwrap().release().await.unwrap();
    assert_ne!(client.session_id(), old_session);
    assert_eq!(refusal(guard.release().await), SessionExpired);
}

#[tokio::test]
async fn a_holder_that_was_paused_knows_first_thing_on_waking() {
    let cluster = Cluster::lone().await;
    let client = cluster.builder().session_timeout(SHORT_SESSION).connect().await.unwrap();
    let guard = client.lock("/l").acquire().await.unwrap();
    // Blocking the runtime's only thread pauses the client until another has had the lock.
    assert!(cluster.command(&["lock", "/l", "--", "true"]).as_std_mut().status().unwrap().success());
    assert_eq!(guard.state(), HoldState::Lost);
}

#[tokio::test]
async fn heartbeats_keep_an_idle_session_past_its_timeout() {
    let (_cluster, direct, proxy) = setting().await;
    let client = proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap();
    let guard = client.lock("/l").acquire().await.unwrap();
    assert_eq!(refusal(soon(direct.lock("/l").wait(SHORT_SESSION * 2).acquire()).await), NotAcquired);
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_waiter_whose_session_expires_is_never_granted() {
    let (_cluster, direct, proxy) = setting().await;
    let client = proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap();
    let guard = direct.lock("/l").acquire().await.unwrap();
    let ticket = client.lock("/l").request().in_line().await.unwrap();

    proxy.set(Flow::Cut);
    until(async || direct.lock("/l").inspect().await.unwrap().waiters.is_empty()).await;
    guard.release().await.unwrap();
    proxy.set(Flow::Open);
    assert_eq!(refusal(soon(ticket.granted()).await), SessionExpired);
}

#[tokio::test]
async fn a_grant_that_is_read_after_the_deadline_is_lost() {
    let (_cluster, direct, proxy) = setting().await;
    let client = proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap();
    let ticket = client.lock("/l").request().in_line().await.unwrap();
    assert!(!ticket.is_waiting());
    proxy.set(Flow::Stalled);
    let _next = soon(direct.lock("/l").acquire()).await.unwrap();
    assert_eq!(refusal(ticket.granted().await), SessionExpired);
}

#[tokio::test]
async fn a_reconnect_keeps_holds_and_places_in_wait_queues() {
    let (_cluster, direct, proxy) = setting().await;
    let client = proxy.builder().connect().await.unwrap();
    let guard = client.lock("/l").acquire().await.unwrap();
    let second = client.lock("/l").wait(Duration::from_secs(600)).request().in_line().await.unwrap();
    let third = direct.lock("/l").request().in_line().await.unwrap();

    proxy.set(Flow::Cut);
    assert_eq!(soon(guard.changed(HoldState::Held)).await, HoldState::Suspended);
    proxy.set(Flow::Open);
    assert_eq!(soon(guard.changed(HoldState::Suspended)).await, HoldState::Held);
    guard.release().await.unwrap();
    let _guard = soon(second.granted()).await.unwrap();
    assert!(third.is_waiting());
}

#[tokio::test]
async fn lost_replies_to_acquire_and_release_count_once() {
    let (_cluster, direct, proxy) = setting().await;
    let client = proxy.builder().connect().await.unwrap();
    let lock = client.lock("/l").owner("me");
    let is_held = async || !direct.lock("/l").inspect().await.unwrap().holders.is_empty();

    proxy.set(Flow::RequestsOnly);
    let (outer, inner) = (lock.request(), lock.request());
    until(is_held).await;
    proxy.reset();
    let (outer, inner) = (soon(outer.granted()).await.unwrap(), soon(inner.granted()).await.unwrap());

    proxy.set(Flow::RequestsOnly);
    drop(inner);
    let marker = client.create("/released-once", "").send();
    until(async || direct.exists("/released-once").await.unwrap().is_some()).await;
    proxy.reset();
    soon(marker).await.unwrap();
    assert!(is_held().await);

    proxy.set(Flow::RequestsOnly);
    let lose_the_reply = async {
        until(async || !is_held().await).await;
        proxy.reset();
    };
    soon(async { tokio::join!(outer.release(), lose_the_reply) }).await.0.unwrap();
}

#[tokio::test]
async fn writes_whose_replies_are_lost_apply_once_and_in_order() {
    let (_cluster, direct, proxy) = setting().await;
    let client = proxy.builder().connect().await.unwrap();
    direct.create("/n", "").await.unwrap();
    let version = async || direct.get("/n").await.unwrap().stat.version;

    proxy.set(Flow::RequestsOnly);
    let writes: Vec<_> = (0..5000).map(|_| client.set("/n", "").send()).collect();
    until(async || version().await > 0).await;
    proxy.reset();
    let versions: Vec<_> =
        soon(join_all(writes)).await.into_iter().map(|stat| stat.unwrap().version).collect();
    assert!(versions == (1..=5000).collect::<Vec<_>>());
    assert_eq!(version().await, 5000);
}

#[tokio::test]
async fn a_write_is_not_sent_again_where_it_could_apply_twice() {
    let (_cluster, direct, proxy) = setting().await;
    direct.create("/n", "").await.unwrap();
    let expiring = proxy.builder().session_timeout(SHORT_SESSION);
    for (version, builder) in [(1, expiring), (2, proxy.builder().without_session())] {
        let client = builder.connect().await.unwrap();
        proxy.set(Flow::RequestsOnly);
        let (write, read) = (client.set("/n", "").send(), client.get("/n").send());
        until(async || direct.get("/n").await.unwrap().stat.version == version).await;
        proxy.set(Flow::Cut);
        assert_eq!(soon(write).await.unwrap_err().outcome(), Outcome::Unknown);
        proxy.set(Flow::Open);
        assert_eq!(soon(read).await.unwrap().stat.version, version);
    }
}

#[tokio::test]
async fn a_client_without_a_session_holds_nothing() {
    let cluster = Cluster::lone().await;
    let client = cluster.builder().without_session().connect().await.unwrap();
    assert_eq!(refusal(client.lock("/l").acquire().await), NoSession);
    assert_eq!(refusal(client.create("/e", "").ephemeral().await), NoSession);
}

#[tokio::test]
async fn calls_fail_in_a_long_outage_and_work_after_it() {
    let (_cluster, _, proxy) = setting().await;
    let hasty = proxy.builder().without_session().connect_timeout(Duration::from_secs(1));
    let client = eventually(async || hasty.clone().connect().await.ok()).await;
    proxy.set(Flow::Cut);
    let error = soon(client.get("/")).await.unwrap_err();
    assert_eq!((error.kind(), error.outcome()), (Unavailable, Outcome::NotApplied));
    proxy.set(Flow::Open);
    until(async || client.get("/").await.is_ok()).await;
}

#[tokio::test]
async fn a_client_moves_to_a_member_it_learned_of_when_its_own_hangs_or_dies() {
    let mut cluster = Cluster::start(3, QUICK_ELECTIONS).await;
    for fault in [Signal::STOP, Signal::KILL] {
        let leader = cluster.settle().await;
        let own = cluster.member(leader);
        let client = own.builder().session_timeout(3 * SHORT_SESSION).connect().await.unwrap();
        let guard = soon(client.lock("/l").acquire()).await.unwrap();
        let session = client.session_id();

        own.signal(fault);
        soon(client.set(guard.node(), "still mine").fence(guard.fence())).await.unwrap();
        assert_ne!(client.server(), Some(own.address()));
        assert_eq!(client.session_id(), session);
        guard.release().await.unwrap();
        own.signal(Signal::CONT);
    }
}
