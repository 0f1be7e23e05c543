//! The client port: junk, limits, probes, and a member's start and stop.

use rustix::process::Signal;

use crate::harness::wire::{Wire, exchange, fetch, ping};
use crate::harness::{Cluster, Port, QUICK_ELECTIONS, eventually, until};

#[tokio::test]
async fn junk_is_refused_in_words_and_the_node_goes_on() {
    let node = Cluster::start(1, "4lw.commands.whitelist=*").await;
    let junk = [
        (&[0xff; 100_000][..], "none of them"),
        (b"\x7f\xff\xff\xff", "none of them"),
        (b"hello there, server\r\n\r\n", "not a four-letter word"),
        (b"SSH-2.0-OpenSSH\r\n", "none of them"),
        (b"\x16\x03\x01\x00\x05hello", "no TLS"),
        (b"help\n", "not a four-letter word"),
    ];
    for (bytes, refusal) in junk {
        assert!(exchange(&node.servers(), bytes).await.contains(refusal), "{refusal}");
    }
    assert_eq!(exchange(&node.servers(), b"ruok\n").await, "imok");
}

#[tokio::test]
async fn a_caller_that_stalls_in_any_handshake_is_dropped() {
    let node = Cluster::start(1, "latchd.handshakeTimeout=500ms").await;
    for start in [&b""[..], b"ru", b"PRI * HTTP", b"GET /readyz HTTP/1.1\r\n", b"\0\0\0\x2c\0\0"] {
        assert!(!exchange(&node.servers(), start).await.contains("200"));
    }
}

#[tokio::test]
async fn connections_past_the_limit_are_refused_until_one_ends() {
    let metrics = Port::reserve();
    let mut node =
        Cluster::start(1, &format!("maxClientCnxns=1\nmetricsProvider.httpPort={}", metrics.number)).await;
    let address = node.servers();
    let admitted = eventually(async || Wire::connect(&address, 0, [0; 8], &[0; 16]).await).await;
    assert!(exchange(&address, b"").await.contains("maxClientCnxns"));
    assert!(
        fetch(&metrics.address(), "/metrics", "")
            .await
            .contains("latchd_connections_refused_total{reason=\"limit\"}")
    );
    drop(admitted);
    node.member(1).ready().await;
}

#[tokio::test]
async fn only_the_allowed_words_are_answered() {
    let node = Cluster::start(1, "4lw.commands.whitelist=mntr, isro").await;
    assert!(exchange(&node.servers(), b"mntr").await.contains("zk_server_state\tstandalone\n"));
    assert!(exchange(&node.servers(), b"dump").await.contains("not in the whitelist"));
}

#[tokio::test]
async fn a_member_is_ready_only_with_a_quorum() {
    let mut cluster = Cluster::start(3, QUICK_ELECTIONS).await;
    let address = cluster.member(1).address();
    let mut wire = Wire::open(&address).await;
    assert!(fetch(&address, "/readyz", "").await.starts_with("HTTP/1.0 200"));
    cluster.member(2).kill().await;
    cluster.member(3).kill().await;
    assert_eq!(wire.receive().await, None);
    assert!(fetch(&address, "/readyz", "").await.starts_with("HTTP/1.0 503"));
    assert!(fetch(&address, "/healthz", "").await.starts_with("HTTP/1.0 200"));
    assert_eq!(cluster.member(1).mode().await, None);
    cluster.member(2).spawn();
    until(async || fetch(&address, "/readyz", "").await.starts_with("HTTP/1.0 200")).await;
}

#[tokio::test]
async fn sigterm_exits_cleanly_and_sessions_live_on() {
    let mut cluster = Cluster::start(3, "").await;
    let leader = cluster.leader().await;
    let mut wire = Wire::open(&cluster.member(leader).address()).await;
    assert_eq!(cluster.member(leader).stop(Signal::TERM).await, Some(0));
    assert_eq!(wire.receive().await, None);
    let next = cluster.leader().await;
    let mut moved =
        Wire::connect(&cluster.member(next).address(), 0, wire.session, &wire.password).await.unwrap();
    assert_eq!((moved.call(&ping()).await, moved.session), (0, wire.session));
}
