use envoy_types::pb::envoy::config::endpoint::v3::ClusterLoadAssignment;
use futures_util::future::join_all;
use latchd_client::Instance;

use super::follower::{instance, next_localities, register, resources};
use crate::harness::ads::{Ads, ENDPOINTS, in_zone, request};
use crate::harness::h2::Connection;
use crate::harness::{Cluster, soon};

#[tokio::test]
async fn a_change_is_encoded_once_for_all_streams_that_see_the_same() {
    let mut node = Cluster::lone().await;
    let client = node.client().await;
    let api = client.service("api");
    // So many that they are encoded in the background, and sent without being copied.
    let many = (0..1500).map(|number| format!("10.1.{}.{}:80", number >> 8, number & 255));
    let many = many.map(|address| api.register_persistent(Instance { address, ..Default::default() }));
    assert!(join_all(many).await.iter().all(Result::is_ok));
    register(&client, 1, "a", 1).await;

    let member = node.member(1);
    let mut connection = Connection::open(&member.address()).await.unwrap();
    let mut streams = Vec::new();
    for zone in ["a", "", "other", "yet another"].repeat(10) {
        let first = in_zone(zone, request(ENDPOINTS, &["api"]));
        let mut stream = Ads::open_on(&mut connection, &[], first).await.unwrap();
        assert_eq!(next_localities(&mut stream).await.len(), 2);
        streams.push(stream);
    }
    assert_eq!(member.metric("latchd_xds_encodings_total").await, 2);

    api.update(instance(1, "a", 7)).await.unwrap();
    for localities in join_all(streams.iter_mut().map(next_localities)).await {
        assert!(localities.contains(&"0 a 7: 10.0.0.1*7".to_owned()));
    }
    assert_eq!(member.metric("latchd_xds_encodings_total").await, 4);
    assert!(member.metric("latchd_xds_cache_bytes").await > 2 * 1500 * 20);
}

#[tokio::test]
async fn subscriptions_count_as_their_connections_memory_and_are_limited() {
    let mut node = Cluster::start(1, &format!("latchd.maxClientBytes={}\n", 64 << 20)).await;
    let member = node.member(1);
    let asking = |count: usize, length: usize| {
        let names: Vec<_> = (0..count).map(|number| format!("{number:0length$}")).collect();
        request(ENDPOINTS, &names.iter().map(String::as_str).collect::<Vec<_>>())
    };
    for (first, refusal) in [(asking(20_001, 1), "LIMIT"), (asking(2000, 1000), "TOO_LARGE")] {
        assert_eq!(Ads::open(&member.address(), first).await.err().unwrap(), refusal);
    }

    let mut stream = Ads::open(&member.address(), asking(1000, 1)).await.unwrap();
    let mut sent = 0;
    while sent < 1000 {
        sent += resources::<ClusterLoadAssignment>(&soon(stream.accept()).await.unwrap()).len();
    }
    assert!(member.metric("latchd_client_bytes").await > 2_000_000);
    stream.send(&asking(5000, 1));
    assert_eq!(soon(stream.receive()).await.unwrap_err(), "LIMIT");
}
