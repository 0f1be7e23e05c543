use latchd_client::Instance;

use super::follower::{follow, instance, next_localities, register};
use crate::harness::Cluster;

#[tokio::test]
async fn a_service_is_followed_from_before_it_exists_through_weights_and_drains() {
    let mut node = Cluster::lone().await;
    let client = node.client().await;
    let api = client.service("api");
    let stream = &mut follow(&node.member(1).address(), "").await;
    assert!(next_localities(stream).await.is_empty());

    let first = api.register(instance(1, "", 1)).await.unwrap();
    assert_eq!(next_localities(stream).await, ["0  1: 10.0.0.1*1"]);
    let second = api.register(instance(2, "", 3)).await.unwrap();
    assert_eq!(next_localities(stream).await, ["0  1: 10.0.0.1*1", "0  3: 10.0.0.2*3"]);
    first.update(instance(1, "", 3)).await.unwrap();
    assert_eq!(next_localities(stream).await, ["0  6: 10.0.0.1*3 10.0.0.2*3"]);
    api.drain("1").await.unwrap();
    assert_eq!(next_localities(stream).await, ["0  3: 10.0.0.2*3"]);
    second.release().await.unwrap();
    assert!(next_localities(stream).await.is_empty());
    api.undrain("1").await.unwrap();
    assert_eq!(next_localities(stream).await, ["0  3: 10.0.0.1*3"]);
}

#[tokio::test]
async fn a_callers_own_zone_comes_first_while_it_has_an_instance() {
    let mut node = Cluster::lone().await;
    let (client, address) = (node.client().await, node.member(1).address());
    for (number, zone) in [(1, "a"), (2, "b"), (3, "")] {
        register(&client, number, zone, 1).await;
    }
    let level = ["0  1: 10.0.0.3*1", "0 a 1: 10.0.0.1*1", "0 b 1: 10.0.0.2*1"];
    for zone in ["", "c"] {
        assert_eq!(next_localities(&mut follow(&address, zone).await).await, level);
    }
    let stream = &mut follow(&address, "b").await;
    assert_eq!(next_localities(stream).await, ["0 b 1: 10.0.0.2*1", "1  1: 10.0.0.3*1", "1 a 1: 10.0.0.1*1"]);
    client.service("api").drain("2").await.unwrap();
    assert_eq!(next_localities(stream).await, level[..2]);
}

#[tokio::test]
async fn no_instance_makes_a_resource_that_clients_would_reject() {
    let mut node = Cluster::lone().await;
    let client = node.client().await;
    let at = |number, address: &str| Instance { address: address.into(), ..instance(number, "", 1) };
    let odd =
        [at(2, "[::ffff:10.0.0.1]:80"), at(3, "api.example:80"), at(4, "10.0.0.4:0"), at(5, "[0::1]:80")];
    for instance in odd.into_iter().chain([instance(1, "", 1), instance(6, &"z".repeat(257), 1)]) {
        client.service("api").register_persistent(instance).await.unwrap();
    }
    client.create("/services/api/junk", "no JSON").await.unwrap();
    let stream = &mut follow(&node.member(1).address(), "").await;
    assert_eq!(next_localities(stream).await, ["0  2: 10.0.0.6*1 ::1*1", "0  2: 10.0.0.1*2"]);

    register(&client, 7, "", u32::MAX).await;
    let scaled = ["0  3: 10.0.0.1*1 10.0.0.6*1 ::1*1", "0  858993459: 10.0.0.7*858993459"];
    assert_eq!(next_localities(stream).await, scaled);
}
