//! Who may read pages, and what other sites and their scripts cannot do.

use crate::harness::Cluster;
use crate::harness::wire::{exchange, fetch};

const PAGES: [&str; 4] = ["/", "/api/tree", "/api/overview", "/sd/prometheus"];

async fn get(node: &Cluster, path: &str, headers: &str) -> String {
    fetch(&node.servers(), path, headers).await
}

async fn status(node: &Cluster, path: &str, headers: &str) -> u16 {
    get(node, path, headers).await[9..12].parse().unwrap()
}

#[tokio::test]
async fn pages_are_served_only_under_names_that_the_member_knows() {
    let node = Cluster::start(1, "latchd.httpHosts=locks.example, other").await;
    for page in PAGES {
        for host in ["localhost:1", "127.0.0.1", "[::1]:2181", "Locks.Example.:443"] {
            assert_eq!(status(&node, page, &format!("Host: {host}\r\n")).await, 200, "{host}{page}");
        }
        for host in ["site.example:2181", "localhost.site.example", "127.0.0.1.site.example", "a b", ""] {
            assert_eq!(status(&node, page, &format!("Host: {host}\r\n")).await, 421, "{host}{page}");
        }
    }
    assert_eq!(status(&node, "/readyz", "Host: site.example\r\n").await, 200);
}

#[tokio::test]
async fn required_authentication_covers_pages_and_not_probes() {
    let node = Cluster::start(1, "latchd.requireAuth=true\nlatchd.users=app:secret").await;
    for page in PAGES {
        assert!(get(&node, page, "").await.contains("www-authenticate: Basic"), "{page}");
        // app:secret
        assert_eq!(status(&node, page, "Authorization: Basic YXBwOnNlY3JldA==\r\n").await, 200, "{page}");
    }
    // app:wrong
    assert_eq!(status(&node, "/api/tree", "Authorization: Basic YXBwOndyb25n\r\n").await, 401);
    for probe in ["/readyz", "/healthz", "/metrics"] {
        assert_eq!(status(&node, probe, "").await, 200);
    }
}

#[tokio::test]
async fn a_post_that_a_web_page_could_send_is_no_grpc_call() {
    let node = Cluster::lone().await;
    let client = node.client().await;
    client.create("/kept", "").await.unwrap();
    for kind in ["text/plain", "application/grpc"] {
        let head =
            format!("POST /latchd.v1.Tree/Delete HTTP/1.0\r\nContent-Type: {kind}\r\nContent-Length: 12");
        let reply =
            exchange(&node.servers(), format!("{head}\r\n\r\n\0\0\0\0\x07\x0a\x05/kept").as_bytes()).await;
        assert!(reply.starts_with("HTTP/1.0 415"), "{reply}");
    }
    assert!(client.exists("/kept").await.unwrap().is_some());
}

#[tokio::test]
async fn every_metric_has_help() {
    let node = Cluster::lone().await;
    node.run(&["lock", "/l", "--", "true"]).await.success();
    let page = get(&node, "/metrics", "").await;
    let names: Vec<_> =
        page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).collect();
    assert!(names.contains(&"latchd_slow_readers_total"));
    for name in names {
        assert!(page.contains(&format!("# HELP {name} ")), "{name}");
    }
}
