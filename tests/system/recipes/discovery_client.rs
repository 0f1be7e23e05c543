//! Draining, filters, reported load, and the client's own copy of a service.

use std::collections::BTreeSet;

use latchd_client::{ErrorKind, Instance};
use latchd_proto::v1::StatusRequest;
use latchd_proto::v1::cluster_client::ClusterClient;

use crate::harness::{Cluster, refusal, soon, until};

fn in_zone(address: &str, zone: &str) -> Instance {
    Instance { metadata: [("zone".to_owned(), zone.to_owned())].into(), ..address.into() }
}

#[tokio::test]
async fn picks_heed_draining_metadata_and_reported_load() {
    let cluster = Cluster::lone().await;
    let service = cluster.client().await.service("s");
    let pick =
        async |flags: &[&str]| cluster.run(&[&["service", "pick", "s"], flags].concat()).await.success();
    let (east, _west) = (
        service.register(in_zone("e:1", "east")).await.unwrap(),
        service.register(in_zone("w:1", "west")).await.unwrap(),
    );
    let mut western = service.clone().matching("zone", "west").watch().await.unwrap();
    assert_eq!(Vec::from_iter(western.next().await.unwrap().all.keys()), ["w:1"]);

    east.report_load(5).await.unwrap();
    assert_eq!(
        [pick(&[]).await, pick(&[]).await, pick(&["--meta", "zone=east"]).await],
        ["w:1\n", "w:1\n", "e:1\n"]
    );
    cluster.run(&["service", "drain", "s", "w:1"]).await.success();
    service.update(in_zone("w:1", "north")).await.unwrap();
    assert!(soon(western.next()).await.unwrap().changed[0].draining);
    assert_eq!(soon(western.next()).await.unwrap().gone.len(), 1);
    assert_eq!(pick(&[]).await, "e:1\n");
    assert_eq!(cluster.run(&["service", "list", "s"]).await.success(), "e:1\n");
    east.drain().await.unwrap();
    assert_eq!(refusal(service.pick().await), ErrorKind::NoInstance);
    cluster.run(&["service", "drain", "s", "w:1", "--undo"]).await.success();
    assert_eq!(pick(&[]).await, "w:1\n");
}

#[tokio::test]
async fn a_channel_balances_over_a_service_and_works_on_through_an_outage() {
    let (mut registry, backends) = (Cluster::lone().await, [Cluster::lone().await, Cluster::lone().await]);
    let service = registry.client().await.service("s");
    for backend in &backends {
        service.register_persistent(backend.servers()).await.unwrap();
    }
    let (cache, stub) =
        (service.cache().await.unwrap(), ClusterClient::new(service.channel().await.unwrap()));
    let reached_by = async |calls| {
        let mut reached = BTreeSet::new();
        for _ in 0..calls {
            reached
                .insert(soon(stub.clone().status(StatusRequest {})).await.unwrap().into_inner().cluster_id);
        }
        reached.len()
    };
    registry.member(1).kill().await;
    until(async || reached_by(10).await == 2).await;
    assert_eq!(cache.instances().len(), 2);

    registry.member(1).spawn();
    until(async || service.drain(backends[0].servers()).await.is_ok()).await;
    until(async || reached_by(30).await == 1).await;
}
