//! What stubs, proxies and HTTP clients put around a call.

use futures_util::future::join_all;
use futures_util::{FutureExt, stream};
use latchd_proto::v1::session_client::SessionClient;
use latchd_proto::v1::tree_client::TreeClient;
use latchd_proto::v1::{Calls, CreateRequest, GetRequest, SyncRequest};
use tonic::Request;
use tonic::codec::CompressionEncoding::{Deflate, Gzip};
use tonic::transport::Channel;

use crate::harness::wire::exchange;
use crate::harness::{Cluster, soon};

async fn connect(node: &Cluster) -> Channel {
    Channel::from_shared(format!("http://{}", node.servers())).unwrap().connect().await.unwrap()
}

#[tokio::test]
async fn compressed_requests_are_served_within_the_same_limit() {
    let node = Cluster::lone().await;
    for encoding in [Gzip, Deflate] {
        let mut tree = TreeClient::new(connect(&node).await).send_compressed(encoding);
        let create = |bytes| CreateRequest {
            path: format!("/{encoding}"),
            data: Some(vec![7; bytes]),
            ..Default::default()
        };
        let refusal = tree.create(create(5 << 20)).await.unwrap_err();
        assert_eq!(refusal.metadata().get("latchd-reason").unwrap(), "TOO_LARGE");
        assert_eq!(tree.create(create(1000)).await.unwrap().into_inner().stat.unwrap().data_length, 1000);
    }
}

#[tokio::test]
async fn a_proxys_credentials_neither_fail_a_call_nor_hide_its_login() {
    let node = Cluster::lone().await;
    node.run(&["create", "/private", "", "creator-only", "--auth", "ada:pw"]).await.success();
    let mut tree = TreeClient::new(connect(&node).await);
    let long = format!("Bearer {}", "x".repeat(70_000));
    for (header, path) in [("Bearer abc.def", "/"), (&long, "/"), ("Bearer abc, basic YWRhOnB3", "/private")]
    {
        let mut request = Request::new(GetRequest { path: path.into(), ..Default::default() });
        request.metadata_mut().insert("authorization", header.parse().unwrap());
        tree.get(request).await.unwrap();
    }
}

#[tokio::test]
async fn a_post_that_is_neither_grpc_nor_json_gets_an_http_error() {
    let node = Cluster::lone().await;
    for method in ["latchd.v1.Lock/Acquire", "latchd.v1.Lock/Hold", "grpc.health.v1.Health/Check"] {
        let post =
            format!("POST /{method} HTTP/1.0\r\ncontent-type: text/plain\r\ncontent-length: 2\r\n\r\n{{}}");
        let answer = exchange(&node.servers(), post.as_bytes()).await;
        assert!(answer.starts_with("HTTP/1.0 415") && answer.contains("application/grpc"), "{answer}");
    }
}

#[tokio::test]
async fn many_cancelled_calls_do_not_end_the_others_on_their_connection() {
    let node = Cluster::lone().await;
    let channel = connect(&node).await;
    let calls = futures_util::StreamExt::chain(stream::iter([Calls::default()]), stream::pending());
    let mut bystander = SessionClient::new(channel.clone()).pipeline(calls).await.unwrap().into_inner();
    soon(bystander.message()).await.unwrap();

    // The member is frozen, so it finds each call and its reset waiting together.
    node.members[0].signal(rustix::process::Signal::STOP);
    let cancelled = (0..2000).map(async |_| {
        let mut tree = TreeClient::new(channel.clone());
        drop(tokio::time::timeout(std::time::Duration::from_millis(500), tree.sync(SyncRequest {})).await);
    });
    join_all(cancelled).await;
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    node.members[0].signal(rustix::process::Signal::CONT);
    TreeClient::new(channel).sync(SyncRequest {}).await.unwrap();
    assert!(bystander.message().now_or_never().is_none());
}
