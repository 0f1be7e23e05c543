//! Holds with no session of the caller's, which end with their lease.

use std::time::{Duration, Instant};

use latchd_proto::v1::lease_client::LeaseClient;
use latchd_proto::v1::lock_client::LockClient;
use latchd_proto::v1::{AcquireRequest, ReleaseLeaseRequest, RenewLeaseRequest};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::harness::http::{Answer, Exchange, post};
use crate::harness::{Cluster, QUICK_ELECTIONS, SHORT_SESSION, soon, until};

/// No test outlasts it.
const LONG_MS: u32 = 3_600_000;
const SHORT_MS: u32 = SHORT_SESSION.as_millis() as u32;
const LOST: (u16, &str, &str) = (409, "LOST", "REJECTED");

async fn start(size: u64, settings: &str) -> Cluster {
    Cluster::start(size, &format!("latchd.maxLease=1h\n{settings}")).await
}

async fn acquire(address: &str, lease_ms: u32) -> Value {
    post(address, "Lock/Acquire", json!({"path": "/l", "lease_ms": lease_ms})).await.success()
}

async fn renew(address: &str, grant: &Value) -> Answer {
    post(address, "Lease/Renew", json!({"secret": grant["secret"]})).await
}

async fn release(address: &str, grant: &Value) -> Answer {
    post(address, "Lease/Release", json!({"secret": grant["secret"]})).await
}

async fn waiters(address: &str) -> Value {
    post(address, "Lock/Inspect", json!({"path": "/l"})).await.body["waiterCount"].take()
}

async fn sessions_fall_to(address: &str, count: &str) {
    until(async || post(address, "Cluster/Status", json!({})).await.success()["sessions"] == count).await;
}

fn token(grant: &Value) -> u64 {
    grant["token"].as_str().unwrap().parse().unwrap()
}

fn validity(answer: &Value) -> Duration {
    Duration::from_millis(answer["validForMs"].as_u64().unwrap())
}

#[tokio::test]
async fn every_kind_of_lease_excludes_renews_and_releases() {
    let node = start(1, "").await;
    let address = &node.servers();
    for (method, mut request) in [
        ("Lock/Acquire", json!({"path": "/lock"})),
        ("ReadWriteLock/Acquire", json!({"path": "/shared"})),
        ("MultiLock/Acquire", json!({"paths": ["/a", "/b"]})),
        ("Semaphore/Acquire", json!({"path": "/permits", "size": 3, "permits": 2})),
        ("Latch/Campaign", json!({"path": "/leader", "id": "me"})),
    ] {
        (request["lease_ms"], request["wait_ms"]) = (LONG_MS.into(), 0.into());
        let grant = post(address, method, request.clone()).await.success();
        assert!(validity(&grant) >= Duration::from_mins(54), "{method}: {grant}");
        let second = post(address, method, request.clone()).await;
        assert_eq!(second.refusal(), (409, "NOT_ACQUIRED", "REJECTED"), "{method}");
        assert_eq!(validity(&renew(address, &grant).await.success()), Duration::from_mins(54));
        release(address, &grant).await.success();
        assert_eq!(renew(address, &grant).await.refusal(), LOST);
        assert_eq!(release(address, &grant).await.refusal(), LOST);
        release(address, &post(address, method, request).await.success()).await.success();
    }
    sessions_fall_to(address, "0").await;
}

#[tokio::test]
async fn an_instance_is_listed_until_its_lease_ends_or_another_takes_its_id() {
    let node = start(1, "").await;
    let address = &node.servers();
    let register = async |lease_ms| {
        let request = json!({"service": "s", "instance": {"address": "a:1"}, "lease_ms": lease_ms});
        post(address, "Registry/Register", request).await.success()
    };
    let listed =
        async || post(address, "Registry/List", json!({"service": "s"})).await.success()["instances"].take();
    let (first, second) = (register(LONG_MS).await, register(LONG_MS).await);
    assert_eq!(renew(address, &first).await.refusal(), LOST);
    assert_eq!(release(address, &first).await.refusal(), LOST);
    assert_eq!(listed().await[0]["id"], second["id"]);
    register(SHORT_MS).await;
    until(async || listed().await == json!([])).await;
}

#[tokio::test]
async fn a_lock_passes_on_once_its_lease_has_run_out_and_no_sooner() {
    let node = start(1, "").await;
    let address = &node.servers();
    let first = acquire(address, SHORT_MS).await;
    let renewing = async {
        // So the first outlasts its grant's lease, and the second waits for longer than its own.
        let began = Instant::now();
        loop {
            let sent = Instant::now();
            let valid_until = sent + validity(&renew(address, &first).await.success());
            if began.elapsed() > SHORT_SESSION {
                return valid_until;
            }
            tokio::time::sleep(SHORT_SESSION / 10).await;
        }
    };
    let waiting = async { (acquire(address, SHORT_MS).await, Instant::now()) };
    let (valid_until, (second, granted)) = tokio::join!(renewing, waiting);
    assert!(granted > valid_until && token(&second) > token(&first));
    assert!(validity(&second) > SHORT_SESSION, "it counts from the request: {second}");
    renew(address, &second).await.success();
    assert_eq!(renew(address, &first).await.refusal(), LOST);
    let fence = json!({"path": "/l", "token": first["token"]});
    let write = post(address, "Tree/Create", json!({"path": "/late", "fence": fence})).await;
    assert_eq!(write.refusal().1, "FENCED");
}

#[tokio::test]
async fn a_waiter_whose_caller_hangs_up_leaves_nothing() {
    let node = start(1, "").await;
    let address = &node.servers();
    let holder = acquire(address, LONG_MS).await;
    tokio::select! {
        _ = acquire(address, LONG_MS) => panic!("the lock is taken"),
        () = until(async || waiters(address).await == 1) => {}
    }
    sessions_fall_to(address, "1").await;
    release(address, &holder).await.success();
    post(address, "Lock/Acquire", json!({"path": "/l", "lease_ms": LONG_MS, "wait_ms": 0})).await.success();
}

#[tokio::test]
async fn so_does_one_that_has_sent_more_than_its_request() {
    let node = start(1, "").await;
    let address = &node.servers();
    acquire(address, LONG_MS).await;
    let body = json!({"path": "/l", "lease_ms": LONG_MS}).to_string();
    let head = "POST /latchd.v1.Lock/Acquire HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json";
    let mut socket = TcpStream::connect(address).await.unwrap();
    let request = format!("{head}\r\ncontent-length: {}\r\n\r\n{body}\r\n", body.len());
    socket.write_all(request.as_bytes()).await.unwrap();
    until(async || waiters(address).await == 1).await;
    drop(socket);
    sessions_fall_to(address, "1").await;
}

#[tokio::test]
async fn renewals_that_fail_do_not_keep_the_rest_of_a_lost_lease() {
    let node = start(1, "").await;
    let address = &node.servers();
    let grant = post(address, "MultiLock/Acquire", json!({"paths": ["/a", "/l"], "lease_ms": SHORT_MS}))
        .await
        .success();
    node.run(&["locks", "release", "/a"]).await.success();
    until(async || {
        assert_eq!(renew(address, &grant).await.refusal(), LOST);
        post(address, "Lock/Inspect", json!({"path": "/l"})).await.body["holderCount"] == 0
    })
    .await;
}

#[tokio::test]
async fn a_lease_outlives_its_member_and_a_wait_does_not() {
    let mut cluster = start(3, QUICK_ELECTIONS).await;
    let leader = cluster.leader().await;
    let (dying, other) = (cluster.member(leader).address(), &cluster.member(leader % 3 + 1).address());
    let holder = acquire(&dying, LONG_MS).await;
    tokio::select! {
        // It is frozen first, so that it does not see the caller hang up.
        biased;
        () = async {
            until(async || waiters(other).await == 1).await;
            cluster.member(leader).signal(Signal::STOP);
        } => {}
        _ = acquire(&dying, LONG_MS) => panic!("the lock is taken"),
    }
    cluster.member(leader).kill().await;
    until(async || waiters(other).await == 0).await;
    until(async || renew(other, &holder).await.status == 200).await;
    release(other, &holder).await.success();
    assert!(token(&acquire(other, LONG_MS).await) > token(&holder));
}

#[tokio::test]
async fn a_renewal_tells_of_an_ask_and_of_a_forced_release() {
    let node = start(1, "").await;
    let address = &node.servers();
    let grant = acquire(address, LONG_MS).await;
    assert_eq!(renew(address, &grant).await.success()["asked"], false);
    post(address, "Lock/Ask", json!({"path": "/l"})).await.success();
    assert_eq!(renew(address, &grant).await.success()["asked"], true);
    node.run(&["locks", "release", "/l"]).await.success();
    assert_eq!(renew(address, &grant).await.refusal(), LOST);
}

#[tokio::test]
async fn only_its_secret_acts_on_a_lease() {
    let node = start(1, "").await;
    let address = &node.servers();
    let grant = acquire(address, LONG_MS).await;
    let mut guess = grant["secret"].as_str().unwrap().to_owned();
    let at = guess.len() - 5;
    guess.replace_range(at..=at, if guess[at..].starts_with('A') { "B" } else { "A" });
    for (secret, reason) in [(&guess[..], "LOST"), ("", "BAD_ARGUMENT"), ("lease.é", "BAD_ARGUMENT")] {
        let wrong = json!({"secret": secret});
        assert_eq!(renew(address, &wrong).await.refusal().1, reason);
        assert_eq!(release(address, &wrong).await.refusal().1, reason);
    }
    let as_key = [("latchd-session", grant["secret"].as_str().unwrap().strip_prefix("lease.").unwrap())];
    let in_session = Exchange::start(address, "Lock/Acquire", &as_key, json!({"path": "/m"}).to_string());
    assert_eq!(in_session.await.answer().await.refusal().1, "SESSION_EXPIRED");
    release(address, &grant).await.success();
}

#[tokio::test]
async fn a_lease_may_last_a_minute_by_default() {
    let node = Cluster::lone().await;
    let too_long = post(&node.servers(), "Lock/Acquire", json!({"path": "/l", "lease_ms": 60_001})).await;
    assert_eq!(too_long.refusal(), (400, "BAD_ARGUMENT", "REJECTED"));
    acquire(&node.servers(), 60_000).await;
}

#[tokio::test]
async fn a_lease_that_cannot_be_as_asked_is_refused_and_leaves_nothing() {
    let node = start(1, "").await;
    let address = &node.servers();
    let acl = json!([{"scheme": "world", "id": "anyone", "permissions": ["READ"]}]);
    post(address, "Tree/Create", json!({"path": "/theirs", "acl": acl})).await.success();
    for (request, reason, says) in [
        (json!({"path": "/l", "lease_ms": LONG_MS + 1}), "BAD_ARGUMENT", "latchd.maxLease, which is 3600s"),
        (json!({"path": "/l", "lease_ms": 99}), "BAD_ARGUMENT", "at least 100ms"),
        (json!({"path": "/l", "lease_ms": LONG_MS, "owner": "me"}), "BAD_ARGUMENT", "re-entered"),
        (json!({"path": "/theirs", "lease_ms": LONG_MS}), "NO_AUTH", "/theirs"),
    ] {
        let answer = post(address, "Lock/Acquire", request).await;
        assert!(answer.refusal().1 == reason && answer.says(says), "{answer:?}");
    }
    sessions_fall_to(address, "0").await;

    let session = post(address, "Session/Open", json!({"timeout_ms": 40_000})).await.success();
    let headers = [("latchd-session", session["key"].as_str().unwrap())];
    let request = json!({"path": "/l", "lease_ms": 1000}).to_string();
    let answer = Exchange::start(address, "Lock/Acquire", &headers, request).await.answer().await;
    assert!(answer.says("has no session"), "{answer:?}");
}

#[tokio::test]
async fn a_stub_takes_leases_too_and_a_cancelled_wait_leaves_nothing() {
    let node = start(1, "").await;
    let address = &node.servers();
    let mut locks = LockClient::connect(format!("http://{address}")).await.unwrap();
    let mut leases = LeaseClient::connect(format!("http://{address}")).await.unwrap();
    let request = AcquireRequest { path: "/l".into(), lease_ms: LONG_MS, ..Default::default() };
    let grant = soon(locks.acquire(request.clone())).await.unwrap().into_inner();
    tokio::select! {
        _ = locks.acquire(request) => panic!("the lock is taken"),
        () = until(async || waiters(address).await == 1) => {}
    }
    sessions_fall_to(address, "1").await;
    leases.renew(RenewLeaseRequest { secret: grant.secret.clone() }).await.unwrap();
    leases.release(ReleaseLeaseRequest { secret: grant.secret }).await.unwrap();
    assert!(node.client().await.lock("/l").try_acquire().await.unwrap().unwrap().token() > grant.token);
}

#[tokio::test]
async fn a_lease_that_runs_out_is_not_counted_as_an_expired_session() {
    let mut node = start(1, "").await;
    acquire(&node.servers(), SHORT_MS).await;
    let member = node.member(1);
    until(async || member.metric("latchd_lease_expiries_total").await == 1).await;
    assert_eq!(member.metric("latchd_session_expiries_total").await, 0);
}
