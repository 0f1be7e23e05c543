//! Calls in JSON over plain HTTP. `access` has their permissions.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rustix::process::Signal;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::harness::http::{Exchange, post};
use crate::harness::wire::{exchange, fetch};
use crate::harness::{Cluster, until};

#[tokio::test]
async fn messages_follow_protobufs_mapping() {
    let node = Cluster::lone().await;
    let address = &node.servers();
    let value = BASE64_STANDARD.encode(vec![0xfb; 1 << 20]);
    post(address, "Tree/Create", json!({"path": "/large", "data": value})).await.success();
    let read = post(address, "Tree/Get", json!({"path": "/large", "consistency": "LOCAL"})).await.success();
    assert!(read["data"] == value);
    let stat = node.client().await.exists("/large").await.unwrap().unwrap();
    assert_eq!(read["stat"]["czxid"], stat.czxid.to_string());
    assert_eq!((&read["stat"]["dataLength"], &read["stat"]["version"]), (&json!(1 << 20), &json!(0)));
    for field in ["wait_ms", "waitMs"] {
        let request = json!({"path": format!("/{field}"), field: "0", "leaseMs": 60_000});
        post(address, "Lock/Acquire", request).await.success();
    }
    let status = Exchange::start(address, "Cluster/Status", &[], String::new()).await.answer().await;
    assert_eq!(status.success()["members"][0]["role"], "LEADER");
}

#[tokio::test]
async fn an_error_has_a_status_a_reason_and_an_outcome() {
    let node = Cluster::start(1, "latchd.handshakeTimeout=5s").await;
    let address = &node.servers();
    post(address, "Tree/Create", json!({"path": "/there"})).await.success();
    let too_large = json!({"path": "/there", "data": "A".repeat(2 << 20)}).to_string();
    for (method, body, status, reason, says) in [
        ("Tree/Get", r#"{"path": "/missing"}"#, 404, "NO_NODE", "/missing"),
        ("Tree/Create", r#"{"path": "/there"}"#, 409, "NODE_EXISTS", "/there"),
        ("Tree/Get", r#"{"path": "there"}"#, 400, "BAD_PATH", "there"),
        ("Tree/Get", r#"{"paht": "/there"}"#, 400, "BAD_ARGUMENT", "paht"),
        ("Tree/Get", r#"{"path": 1}"#, 400, "BAD_ARGUMENT", "GetRequest"),
        ("Tree/Get", r#"{"path": "/there"} {}"#, 400, "BAD_ARGUMENT", "trailing"),
        ("Tree/Set", &too_large, 413, "TOO_LARGE", "limit"),
        ("Lock/Acquire", r#"{"path": "/l"}"#, 400, "NO_SESSION", "lease_ms"),
        ("Lock/ForceRelease", r#"{"path": "/l"}"#, 403, "NOT_ADMIN", "admin"),
        ("Lock/Hold", "{}", 404, "NO_METHOD", "needs gRPC"),
        ("Lock/Steal", "{}", 404, "NO_METHOD", "Lock/Steal"),
        ("Safe/Open", "{}", 404, "NO_METHOD", "Safe/Open"),
    ] {
        let answer = Exchange::start(address, method, &[], body.into()).await.answer().await;
        assert_eq!(answer.refusal(), (status, reason, "REJECTED"));
        assert!(answer.says(says), "{answer:?}");
    }
    let head = "POST /latchd.v1.Tree/Get HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length";
    for (length, says) in [(7 << 20, "TOO_LARGE"), (2, "did not arrive within 5s")] {
        let answer = exchange(address, format!("{head}: {length}\r\n\r\n").as_bytes()).await;
        assert!(answer.contains(says), "{answer}");
    }
}

#[tokio::test]
async fn a_session_and_a_request_id_make_a_write_safe_to_repeat() {
    let node = Cluster::lone().await;
    let address = &node.servers();
    let session = post(address, "Session/Open", json!({"timeout_ms": 40_000})).await.success();
    let headers = [("latchd-session", session["key"].as_str().unwrap()), ("latchd-request-id", "1")];
    for _ in 0..2 {
        let add = json!({"path": "/count", "delta": 5}).to_string();
        Exchange::start(address, "Counter/Add", &headers, add).await.answer().await.success();
    }
    assert_eq!(post(address, "Counter/Get", json!({"path": "/count"})).await.success()["value"], "5");
}

#[tokio::test]
async fn a_stream_is_events_until_its_reader_leaves_or_it_fails() {
    let mut node = Cluster::lone().await;
    let address = &node.servers();
    let subscribe = async || {
        let mut events = Exchange::start(address, "Config/Subscribe", &[], r#"{"name": "c"}"#.into()).await;
        assert_eq!(events.response.headers()["content-type"], "text/event-stream");
        events.next().await.unwrap();
        events
    };
    let watches = node.member(1).metric("latchd_watches").await;
    let mut events = subscribe().await;
    for value in [vec![b'\n'; 3], vec![7; 100_000]].map(|value| BASE64_STANDARD.encode(value)) {
        post(address, "Config/Publish", json!({"name": "c", "value": value})).await.success();
        assert!(events.next().await.unwrap()["current"]["value"] == value);
    }
    assert!(node.member(1).metric("latchd_watches").await > watches);
    drop(events);
    until(async || node.member(1).metric("latchd_watches").await == watches).await;

    let mut events = subscribe().await;
    node.member(1).stop(Signal::TERM).await;
    assert_eq!(events.next().await.unwrap()["reason"], "SHUTTING_DOWN");
    assert!(events.has_failed);
    assert_eq!(events.next().await, None);
}

#[tokio::test]
async fn a_stream_that_is_over_ends_its_body() {
    let node = Cluster::lone().await;
    let address = &node.servers();
    post(address, "Barrier/Set", json!({"path": "/b"})).await.success();
    let mut events = Exchange::start(address, "Barrier/Wait", &[], r#"{"path": "/b"}"#.into()).await;
    assert_eq!(events.next().await, Some(json!({"open": false})));
    post(address, "Barrier/Remove", json!({"path": "/b"})).await.success();
    assert_eq!(events.next().await, Some(json!({"open": true})));
    assert_eq!(events.next().await, None);
}

#[tokio::test]
async fn another_site_can_make_no_call() {
    let node = Cluster::start(1, "latchd.httpHosts=locks.example").await;
    let address = &node.servers();
    let add = async |headers: &[(&'static str, &str)]| {
        let request = json!({"path": "/count", "delta": 1}).to_string();
        Exchange::start(address, "Counter/Add", headers, request).await.answer().await
    };
    for (header, status, reason) in [
        (("host", "site.example"), 421, "UNKNOWN_HOST"),
        (("origin", "http://site.example"), 403, "CROSS_ORIGIN"),
        (("origin", "null"), 403, "CROSS_ORIGIN"),
        (("sec-fetch-site", "same-site"), 403, "CROSS_ORIGIN"),
        (("content-type", "text/plain; application/json"), 415, "BAD_ENCODING"),
        (("content-type", "application/x-www-form-urlencoded"), 415, "BAD_ENCODING"),
    ] {
        assert_eq!(add(&[header]).await.refusal(), (status, reason, "REJECTED"), "{header:?}");
    }
    let preflight = exchange(address, b"OPTIONS /latchd.v1.Counter/Add HTTP/1.0\r\n\r\n").await;
    assert!(preflight.contains(" 405 ") && !preflight.contains("access-control"), "{preflight}");
    assert!(fetch(address, "/latchd.v1.Cluster/Status", "").await.contains(" 405 "));

    add(&[("host", "locks.example"), ("origin", "https://locks.example")]).await.success();
    add(&[("content-type", "Application/JSON; charset=utf-8")]).await.success();
    assert_eq!(post(address, "Counter/Get", json!({"path": "/count"})).await.success()["value"], "2");
}

#[tokio::test]
async fn json_counts_towards_the_memory_for_clients() {
    const DROPPED: &str = r#"latchd_connections_refused_total{reason="memory"}"#;
    let mut node = Cluster::start(1, "latchd.maxClientBytes=3000000\nlatchd.handshakeTimeout=10m").await;
    let address = &node.servers();
    let tiny_items = json!({"operations": vec![json!({"check": {}}); 10_000]}).to_string();
    let unfinished = " ".repeat(4 << 20);
    for (dropped, body, length) in [(1, &tiny_items, tiny_items.len()), (2, &unfinished, 5 << 20)] {
        let mut connection = TcpStream::connect(address).await.unwrap();
        let head = "POST /latchd.v1.Tree/Transact HTTP/1.0\r\nContent-Type: application/json";
        drop(
            connection
                .write_all(format!("{head}\r\nContent-Length: {length}\r\n\r\n{body}").as_bytes())
                .await,
        );
        until(async || node.member(1).metric(DROPPED).await == dropped).await;
    }
    post(address, "Tree/Get", json!({"path": "/"})).await.success();
}
