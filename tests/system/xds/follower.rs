//! Streams that follow the service `api`, and what they are sent as text.

use envoy_types::pb::envoy::config::cluster::v3::Cluster;
use envoy_types::pb::envoy::config::core::v3::address::Address;
use envoy_types::pb::envoy::config::core::v3::socket_address::PortSpecifier;
use envoy_types::pb::envoy::config::endpoint::v3::lb_endpoint::HostIdentifier;
use envoy_types::pb::envoy::config::endpoint::v3::{ClusterLoadAssignment, LbEndpoint, LocalityLbEndpoints};
use envoy_types::pb::envoy::service::discovery::v3::DiscoveryResponse;
use latchd_client::{Client, Instance};
use prost::{Message, Name};

use crate::harness::ads::{Ads, ENDPOINTS, in_zone, request};
use crate::harness::soon;

/// At 10.0.0.`number`, with that number as its id.
pub fn instance(number: u8, zone: &str, weight: u32) -> Instance {
    let metadata = (!zone.is_empty()).then(|| ("zone".to_owned(), zone.to_owned())).into_iter().collect();
    let address = format!("10.0.0.{number}:80");
    Instance { id: number.to_string(), address, metadata, weight, ..Default::default() }
}

pub async fn register(client: &Client, number: u8, zone: &str, weight: u32) {
    client.service("api").register_persistent(instance(number, zone, weight)).await.unwrap();
}

pub async fn follow(address: &str, zone: &str) -> Ads {
    Ads::open(address, in_zone(zone, request(ENDPOINTS, &["api"]))).await.unwrap()
}

pub fn resources<R: Message + Name + Default>(response: &DiscoveryResponse) -> Vec<R> {
    assert_eq!(response.type_url, R::type_url());
    assert!(response.resources.iter().all(|any| any.type_url == R::type_url()));
    response.resources.iter().map(|any| R::decode(&*any.value).unwrap()).collect()
}

/// Each locality as `PRIORITY ZONE WEIGHT: ADDRESS*WEIGHT ...`.
pub fn localities(response: &DiscoveryResponse) -> Vec<String> {
    let [ClusterLoadAssignment { endpoints, .. }] = &resources(response)[..] else { panic!("{response:?}") };
    let text = |LocalityLbEndpoints { locality, lb_endpoints, load_balancing_weight, priority, .. }: &_| {
        let (zone, weight) = (&locality.as_ref().unwrap().zone, load_balancing_weight.unwrap().value);
        let endpoints: Vec<_> = lb_endpoints.iter().map(endpoint).collect();
        format!("{priority} {zone} {weight}: {}", endpoints.join(" "))
    };
    endpoints.iter().map(text).collect()
}

fn endpoint(LbEndpoint { host_identifier, load_balancing_weight, .. }: &LbEndpoint) -> String {
    let Some(HostIdentifier::Endpoint(endpoint)) = host_identifier else { panic!("no endpoint") };
    let Some(Address::SocketAddress(socket)) = &endpoint.address.as_ref().unwrap().address else {
        panic!("no socket")
    };
    assert_eq!(socket.port_specifier, Some(PortSpecifier::PortValue(80)));
    format!("{}*{}", socket.address, load_balancing_weight.unwrap().value)
}

/// Those of the next response, which it accepts.
pub async fn next_localities(stream: &mut Ads) -> Vec<String> {
    localities(&soon(stream.accept()).await.unwrap())
}

pub async fn next_clusters(stream: &mut Ads) -> Vec<String> {
    let response = soon(stream.accept()).await.unwrap();
    resources::<Cluster>(&response).into_iter().map(|cluster| cluster.name).collect()
}
