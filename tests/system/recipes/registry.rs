//! The service registry, through the Rust client.

use latchd_client::ErrorKind::{BadArgument, Lost};
use latchd_client::{HoldState, Instance, Service};

use crate::harness::{Cluster, Flow, Proxy, SHORT_SESSION, refusal, soon, until};

async fn addresses(service: &Service) -> Vec<String> {
    service.instances().await.unwrap().into_iter().map(|instance| instance.address).collect()
}

fn named(id: &str, address: &str) -> Instance {
    Instance { id: id.into(), ..address.into() }
}

#[tokio::test]
async fn a_watcher_sees_instances_come_change_and_go() {
    let cluster = Cluster::lone().await;
    let service = cluster.client().await.service("api");
    let mut updates = service.watch().await.unwrap();
    assert!(updates.next().await.unwrap().all.is_empty());

    let metadata = [("zone".to_owned(), "north".to_owned())].into();
    let instance = Instance { weight: 2, metadata, ..named("one", "[::1]:80") };
    let registration = service.register(instance.clone()).await.unwrap();
    assert_eq!(soon(updates.next()).await.unwrap().joined, [instance]);

    registration.update("b:2").await.unwrap();
    assert_eq!(soon(updates.next()).await.unwrap().all["one"].address, "b:2");
    assert_eq!(registration.state(), HoldState::Held);

    drop(registration);
    let update = soon(updates.next()).await.unwrap();
    assert_eq!((update.all.len(), update.gone[0].id.as_str()), (0, "one"));
    assert_eq!(refusal(service.register("no port").await), BadArgument);
}

#[tokio::test]
async fn a_persistent_instance_outlives_its_client() {
    let cluster = Cluster::lone().await;
    let (provider, client) = (cluster.client().await, cluster.client().await);
    let id = provider.service("db").register_persistent("a:1").await.unwrap();
    provider.close().await.unwrap();

    let service = client.service("db");
    assert!(service.instances().await.unwrap()[0].persistent);
    assert_eq!(client.service_names().await.unwrap(), ["db"]);
    service.deregister(id).await.unwrap();
    assert!(addresses(&service).await.is_empty());
}

#[tokio::test]
async fn an_instance_registers_again_after_an_expiry_as_it_last_was() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let provider = proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap();
    let service = cluster.client().await.service("api");
    let registration = provider.service("api").register(named("one", "a:1")).await.unwrap();
    registration.update("a:2").await.unwrap();

    proxy.set(Flow::Cut);
    until(async || addresses(&service).await.is_empty()).await;
    assert_eq!(registration.state(), HoldState::Suspended);
    proxy.set(Flow::Open);
    until(async || registration.state() == HoldState::Held).await;
    assert_eq!(addresses(&service).await, ["a:2"]);
    registration.release().await.unwrap();
    assert!(addresses(&service).await.is_empty());
}

#[tokio::test]
async fn the_end_of_a_replaced_providers_session_leaves_the_new_registration() {
    let cluster = Cluster::lone().await;
    let (old, new) = (cluster.client().await, cluster.client().await);
    let replaced = old.service("api").register(named("one", "old:1")).await.unwrap();
    let registration = new.service("api").register(named("one", "new:1")).await.unwrap();
    assert_eq!(soon(replaced.lost()).await.kind(), Lost);
    assert_eq!(refusal(replaced.update("old:2").await), Lost);

    old.close().await.unwrap();
    assert_eq!(addresses(&new.service("api")).await, ["new:1"]);
    assert_eq!(registration.state(), HoldState::Held);
}

#[tokio::test]
async fn a_watcher_that_was_away_hears_what_differs() {
    let mut cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let service = cluster.client().await.service("api");
    service.register_persistent("stays:1").await.unwrap();
    service.register_persistent("goes:1").await.unwrap();
    let mut updates = proxy.builder().connect().await.unwrap().service("api").watch().await.unwrap();
    assert_eq!(updates.next().await.unwrap().joined.len(), 2);

    proxy.set(Flow::Cut);
    service.deregister("goes:1").await.unwrap();
    cluster.member(1).restart().await;
    proxy.set(Flow::Open);
    let update = soon(updates.next()).await.unwrap();
    assert_eq!((update.joined.len() + update.changed.len(), update.gone[0].id.as_str()), (0, "goes:1"));
    assert_eq!(update.all.keys().collect::<Vec<_>>(), ["stays:1"]);
}
