//! Connections to the DNS port.

use futures_util::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::capped;
use crate::harness::{Port, eventually, until};

/// With its length, for the address of `api.latchd`.
const QUERY: &[u8] = b"\0\x1c\0\x01\0\0\0\x01\0\0\0\0\0\0\x03api\x06latchd\0\0\x01\0\x01";

async fn ask(port: &Port) -> Option<Vec<u8>> {
    let mut socket = TcpStream::connect(port.address()).await.ok()?;
    socket.write_all(QUERY).await.ok()?;
    let mut reply = vec![0; socket.read_u16().await.ok()?.into()];
    socket.read_exact(&mut reply).await.ok()?;
    Some(reply)
}

#[tokio::test]
async fn dns_connections_past_the_limit_are_closed_and_cost_clients_nothing() {
    let dns = Port::reserve();
    let node = capped(1, &format!("latchd.dnsListen={}", dns.address())).await;
    let mut idle = Vec::new();
    // Again, if the machine is so slow that some have timed out.
    until(async || {
        idle.clear();
        idle = try_join_all((0..256).map(|_| TcpStream::connect(dns.address()))).await.unwrap();
        ask(&dns).await.is_none()
    })
    .await;
    assert!(node.members[0].metric(r#"latchd_connections_refused_total{reason="limit"}"#).await > 0);
    node.client().await.service("api").register_persistent("192.0.2.7:80").await.unwrap();
    drop(idle);
    assert!(eventually(async || ask(&dns).await).await.ends_with(&[192, 0, 2, 7]));
}
