use envoy_types::pb::envoy::config::endpoint::v3::ClusterLoadAssignment;
use envoy_types::pb::envoy::config::listener::v3::Listener;
use envoy_types::pb::envoy::config::route::v3::RouteConfiguration;
use futures_util::stream;

use super::follower::{follow, instance, localities, next_clusters, next_localities, register, resources};
use crate::harness::ads::{Ads, CLUSTER, ENDPOINTS, LISTENER, ROUTE, STREAM, request};
use crate::harness::h2::Connection;
use crate::harness::{Cluster, soon, until};

/// Shows that the stream was owed nothing else: routes are answered last.
async fn assert_silent(stream: &mut Ads, unused_name: &str) {
    stream.send(&request(ROUTE, &[unused_name]));
    assert_eq!(soon(stream.receive()).await.unwrap().type_url, ROUTE);
}

#[tokio::test]
async fn every_name_that_a_service_could_have_has_a_listener_a_route_and_a_cluster() {
    let mut node = Cluster::lone().await;
    let mut stream = Ads::open(&node.member(1).address(), request(LISTENER, &["api", "a/b"])).await.unwrap();
    let response = soon(stream.receive()).await.unwrap();
    let [Listener { name, api_listener, .. }] = &resources(&response)[..] else { panic!("{response:?}") };
    assert!(name == "api" && api_listener.is_some());
    let [error] = &response.resource_errors[..] else { panic!("{response:?}") };
    assert!(error.error_detail.as_ref().unwrap().message.contains("\"a/b\" is not a service name"));

    stream.send(&request("type.googleapis.com/unknown", &["api"]));
    stream.send(&request(ROUTE, &["api"]));
    assert_eq!(resources::<RouteConfiguration>(&soon(stream.receive()).await.unwrap())[0].name, "api");
    stream.send(&request(CLUSTER, &["api", "db"]));
    assert_eq!(next_clusters(&mut stream).await, ["api", "db"]);
}

#[tokio::test]
async fn changes_gather_until_a_response_is_answered_and_a_rejected_one_is_not_sent_again() {
    let mut node = Cluster::lone().await;
    let client = node.client().await;
    let member = node.member(1);
    let (mut slow, mut quick) = (follow(&member.address(), "").await, follow(&member.address(), "").await);
    let first = soon(slow.receive()).await.unwrap();
    next_localities(&mut quick).await;
    for number in [1, 2] {
        register(&client, number, "", 1).await;
        next_localities(&mut quick).await;
    }
    assert_silent(&mut slow, "one").await;

    slow.answer(&first, None);
    let second = soon(slow.receive()).await.unwrap();
    assert_eq!(localities(&second), ["0  2: 10.0.0.1*1 10.0.0.2*1"]);
    assert!(second.nonce != first.nonce && second.version_info > first.version_info);
    slow.answer(&second, Some("not\nto my taste"));
    assert_silent(&mut slow, "two").await;
    assert_eq!(member.metric("latchd_xds_rejections_total{type=\"eds\"}").await, 1);
    assert!(member.log().contains(r#"rejected its eds update: "not\nto my taste""#), "{}", member.log());

    client.service("api").drain("1").await.unwrap();
    assert_eq!(next_localities(&mut slow).await, ["0  1: 10.0.0.2*1"]);
}

#[tokio::test]
async fn only_the_endpoints_that_are_new_to_a_stream_are_sent_and_its_watches_go_with_it() {
    let mut node = Cluster::lone().await;
    let member = node.member(1);
    let mut stream = follow(&member.address(), "").await;
    next_localities(&mut stream).await;
    for (names, sent) in [(&["api", "db"][..], Some("db")), (&["db"], None), (&["api", "db"], Some("api"))] {
        stream.send(&request(ENDPOINTS, names));
        if let Some(sent) = sent {
            let assignments = resources::<ClusterLoadAssignment>(&soon(stream.receive()).await.unwrap());
            assert_eq!(assignments.iter().map(|each| &each.cluster_name).collect::<Vec<_>>(), [sent]);
        }
    }
    assert_eq!((member.metric("latchd_xds_streams").await, member.metric("latchd_watches").await), (1, 2));
    drop(stream);
    for series in ["latchd_xds_streams", "latchd_watches", "latchd_xds_cache_bytes"] {
        until(async || member.metric(series).await == 0).await;
    }
}

#[tokio::test]
async fn a_proxy_is_sent_a_cluster_for_each_service_and_no_listener() {
    let mut node = Cluster::lone().await;
    let (client, address) = (node.client().await, node.member(1).address());
    register(&client, 1, "", 1).await;
    for names in [&[][..], &["*"]] {
        let mut listeners = Ads::open(&address, request(LISTENER, names)).await.unwrap();
        assert!(resources::<Listener>(&soon(listeners.accept()).await.unwrap()).is_empty());

        let stream = &mut Ads::open(&address, request(CLUSTER, names)).await.unwrap();
        assert_eq!(next_clusters(stream).await, ["api"]);
        register(&client, 2, "", 1).await;
        let db = client.service("db").register(instance(3, "", 1)).await.unwrap();
        assert_eq!(next_clusters(stream).await, ["api", "db"]);
        db.release().await.unwrap();
        assert_eq!(next_clusters(stream).await, ["api"]);
    }

    let mut connection = Connection::open(&address).await.unwrap();
    let delta = connection.call_path(&STREAM.replace("Stream", "Delta"), &[], stream::empty()).await;
    assert_eq!(delta.err().unwrap(), "BAD_ARGUMENT");
}
