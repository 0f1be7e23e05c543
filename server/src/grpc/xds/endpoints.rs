//! A service's instances as localities.
//!
//! gRPC's clients weigh localities, and take turns within each whatever its endpoints weigh. So each zone has
//! one locality for each weight, which weighs as much as its endpoints together. Envoy goes by the endpoints'
//! own weights.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use envoy_types::pb::envoy::config::core::v3::socket_address::PortSpecifier;
use envoy_types::pb::envoy::config::core::v3::{Address, HealthStatus, Locality, SocketAddress, address};
use envoy_types::pb::envoy::config::endpoint::v3::lb_endpoint::HostIdentifier;
use envoy_types::pb::envoy::config::endpoint::v3::{
    ClusterLoadAssignment, Endpoint as XdsEndpoint, LbEndpoint, LocalityLbEndpoints,
};
use envoy_types::pb::google::protobuf::UInt32Value;
use latchd_recipes::registry::{Instance, ZONE};

use crate::message;

/// Clients reject weights that add up to more than 32 bits, and Java's are signed.
const TOTAL_WEIGHT: u64 = 1 << 30;
/// A longer one counts as none, so that no instance can make the resource too large for its clients.
const ZONE_BYTES: usize = 256;

#[derive(PartialEq, Eq)]
pub(super) struct Endpoint {
    address: SocketAddr,
    /// Empty if it has none.
    pub zone: String,
    weight: u32,
}

impl Endpoint {
    /// `None` if it is to get no calls. For one host name, clients would reject all of a service's endpoints.
    pub fn of(Instance { address, mut metadata, weight, draining, .. }: Instance) -> Option<Self> {
        let ip: IpAddr = address.host.parse().ok()?;
        let zone = metadata.remove(ZONE).filter(|zone| zone.len() <= ZONE_BYTES).unwrap_or_default();
        let address = SocketAddr::new(ip.to_canonical(), address.port);
        (!draining && address.port() != 0).then_some(Self { address, zone, weight })
    }
}

/// If `own_zone` has endpoints, the others have the next priority, and get calls only when those cannot be
/// reached.
pub(super) fn assignment<'a>(
    service: &str,
    endpoints: impl Iterator<Item = &'a Endpoint>,
    own_zone: Option<&str>,
) -> ClusterLoadAssignment {
    // Clients reject an address that comes twice.
    let mut by_address = BTreeMap::<SocketAddr, (&str, u64)>::new();
    for Endpoint { address, zone, weight } in endpoints {
        by_address.entry(*address).or_insert((zone, 0)).1 += u64::from(*weight);
    }
    let divisor = by_address.values().map(|(_, weight)| weight).sum::<u64>().div_ceil(TOTAL_WEIGHT);
    let own_zone = own_zone.filter(|own| by_address.values().any(|(zone, _)| zone == own));

    let mut localities = BTreeMap::<(u32, &str, u32), Vec<LbEndpoint>>::new();
    for (address, (zone, weight)) in by_address {
        let priority = u32::from(own_zone.is_some_and(|own| own != zone));
        let weight = weight.div_ceil(divisor) as u32;
        localities.entry((priority, zone, weight)).or_default().push(lb_endpoint(address, weight));
    }
    let endpoints = localities.into_iter().map(|((priority, zone, weight), lb_endpoints)| {
        let sub_zone = format!("weight-{weight}");
        message!(LocalityLbEndpoints {
            locality: Some(message!(Locality { zone: zone.into(), sub_zone })),
            load_balancing_weight: Some(message!(UInt32Value { value: weight * lb_endpoints.len() as u32 })),
            lb_endpoints,
            priority
        })
    });
    message!(ClusterLoadAssignment { cluster_name: service.into(), endpoints: endpoints.collect() })
}

fn lb_endpoint(address: SocketAddr, weight: u32) -> LbEndpoint {
    let socket = message!(SocketAddress {
        address: address.ip().to_string(),
        port_specifier: Some(PortSpecifier::PortValue(address.port().into()))
    });
    let address = Some(message!(Address { address: Some(address::Address::SocketAddress(socket)) }));
    message!(LbEndpoint {
        host_identifier: Some(HostIdentifier::Endpoint(message!(XdsEndpoint { address }))),
        health_status: HealthStatus::Healthy.into(),
        load_balancing_weight: Some(message!(UInt32Value { value: weight }))
    })
}
