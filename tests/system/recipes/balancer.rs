//! The least-load balancer, through the Rust client.

use futures_util::future::try_join_all;
use latchd_client::ErrorKind::NoInstance;
use latchd_client::{HoldState, Instance, Service};

use crate::harness::{Cluster, Proxy, refusal, soon};

async fn loads(service: &Service) -> Vec<u32> {
    soon(service.instances()).await.unwrap().iter().map(|instance| instance.load).collect()
}

#[tokio::test]
async fn load_follows_weight_exactly_across_callers_and_goes_with_their_sessions() {
    let cluster = Cluster::lone().await;
    let (first, second) = (cluster.client().await, cluster.client().await);
    let service = first.service("s");
    assert_eq!(refusal(service.pick().await), NoInstance);
    service.register_persistent("a:1").await.unwrap();
    service.register_persistent(Instance { weight: 3, .."b:1".into() }).await.unwrap();

    let callers = [service.clone(), second.service("s")];
    let picks = try_join_all((0..40).map(|index| callers[index / 20].pick())).await.unwrap();
    assert_eq!(loads(&service).await, [10, 30]);

    second.close().await.unwrap();
    assert_eq!(loads(&service).await.iter().sum::<u32>(), 20);
    drop(picks);
    assert_eq!(loads(&service).await, [0, 0]);
}

#[tokio::test]
async fn ties_take_turns_and_a_new_instance_starts_level() {
    let cluster = Cluster::lone().await;
    let service = cluster.client().await.service("s");
    let picked = async |count| {
        let mut addresses = Vec::new();
        for _ in 0..count {
            addresses.push(service.pick().await.unwrap().address.clone());
        }
        addresses.sort();
        addresses
    };
    service.register_persistent("a:1").await.unwrap();
    service.register_persistent("b:1").await.unwrap();
    assert_eq!(picked(6).await, ["a:1", "a:1", "a:1", "b:1", "b:1", "b:1"]);
    service.register_persistent("c:1").await.unwrap();
    assert_eq!(picked(3).await, ["a:1", "b:1", "c:1"]);
}

#[tokio::test]
async fn a_pick_counts_once_across_a_reconnect_and_outlives_its_instance() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let service = proxy.builder().connect().await.unwrap().service("s");
    service.register_persistent("a:1").await.unwrap();
    let pick = service.pick().await.unwrap();
    proxy.reset();
    assert_eq!(loads(&service).await, [1]);

    service.deregister("a:1").await.unwrap();
    proxy.reset();
    assert!(loads(&service).await.is_empty());
    assert_ne!(pick.state(), HoldState::Lost);
    pick.release().await.unwrap();
}
