//! The types of resource, and the three resources that follow from a service's name.

use std::collections::HashMap;

use envoy_types::pb::envoy::config::cluster::v3::circuit_breakers::Thresholds;
use envoy_types::pb::envoy::config::cluster::v3::cluster::{
    ClusterDiscoveryType, CommonLbConfig, DiscoveryType, EdsClusterConfig,
};
use envoy_types::pb::envoy::config::cluster::v3::{CircuitBreakers, Cluster};
use envoy_types::pb::envoy::config::core::v3::config_source::ConfigSourceSpecifier;
use envoy_types::pb::envoy::config::core::v3::{AggregatedConfigSource, ApiVersion, ConfigSource};
use envoy_types::pb::envoy::config::endpoint::v3::ClusterLoadAssignment;
use envoy_types::pb::envoy::config::listener::v3::{ApiListener, Listener};
use envoy_types::pb::envoy::config::route::v3::route::Action;
use envoy_types::pb::envoy::config::route::v3::route_action::ClusterSpecifier;
use envoy_types::pb::envoy::config::route::v3::route_match::PathSpecifier;
use envoy_types::pb::envoy::config::route::v3::{
    Route, RouteAction, RouteConfiguration, RouteMatch, VirtualHost,
};
use envoy_types::pb::envoy::extensions::filters::http::router::v3::Router;
use envoy_types::pb::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, HttpFilter, Rds, http_connection_manager, http_filter,
};
use envoy_types::pb::envoy::extensions::upstreams::http::v3::HttpProtocolOptions;
use envoy_types::pb::envoy::extensions::upstreams::http::v3::http_protocol_options::{
    UpstreamProtocolOptions, UseDownstreamHttpConfig,
};
use envoy_types::pb::google::protobuf::{Any, Duration, UInt32Value};
use envoy_types::util::pack_any;
use prost::Name;

use crate::message;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Cluster,
    Endpoints,
    Listener,
    Route,
}

impl Kind {
    /// In the order in which xDS has updates sent.
    pub const ALL: [Self; 4] = [Self::Cluster, Self::Endpoints, Self::Listener, Self::Route];

    pub fn type_url(self) -> String {
        match self {
            Self::Cluster => Cluster::type_url(),
            Self::Endpoints => ClusterLoadAssignment::type_url(),
            Self::Listener => Listener::type_url(),
            Self::Route => RouteConfiguration::type_url(),
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Cluster => "cds",
            Self::Endpoints => "eds",
            Self::Listener => "lds",
            Self::Route => "rds",
        }
    }

    /// Whether a client can ask for all that there are.
    pub fn has_wildcard(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener)
    }

    /// The service's resource, unless that depends on the tree.
    pub fn fixed_resource(self, service: &str) -> Option<Any> {
        match self {
            Self::Cluster => Some(cluster(service)),
            Self::Endpoints => None,
            Self::Listener => Some(listener(service)),
            Self::Route => Some(route(service)),
        }
    }
}

fn same_stream() -> ConfigSource {
    message!(ConfigSource {
        config_source_specifier: Some(ConfigSourceSpecifier::Ads(AggregatedConfigSource::default())),
        resource_api_version: ApiVersion::V3.into()
    })
}

fn listener(service: &str) -> Any {
    let rds = message!(Rds { config_source: Some(same_stream()), route_config_name: service.into() });
    let router = message!(HttpFilter {
        name: "router".into(),
        config_type: Some(http_filter::ConfigType::TypedConfig(pack_any(Router::default())))
    });
    let manager = message!(HttpConnectionManager {
        route_specifier: Some(http_connection_manager::RouteSpecifier::Rds(rds)),
        http_filters: vec![router]
    });
    pack_any(message!(Listener {
        name: service.into(),
        api_listener: Some(message!(ApiListener { api_listener: Some(pack_any(manager)) }))
    }))
}

fn route(service: &str) -> Any {
    let action = message!(RouteAction {
        cluster_specifier: Some(ClusterSpecifier::Cluster(service.into())),
        // Envoy's default would end every stream after 15 s.
        timeout: Some(Duration::default())
    });
    let every_path = Some(PathSpecifier::Prefix("/".into()));
    let route = message!(Route {
        r#match: Some(message!(RouteMatch { path_specifier: every_path })),
        action: Some(Action::Route(action))
    });
    let host = message!(VirtualHost { name: service.into(), domains: vec!["*".into()], routes: vec![route] });
    pack_any(message!(RouteConfiguration { name: service.into(), virtual_hosts: vec![host] }))
}

pub(super) fn cluster(service: &str) -> Any {
    // Envoy speaks to an instance as its caller does, so gRPC gets HTTP/2.
    let protocol = UpstreamProtocolOptions::UseDownstreamProtocolConfig(message!(UseDownstreamHttpConfig {
        http2_protocol_options: Some(Default::default())
    }));
    let options = message!(HttpProtocolOptions { upstream_protocol_options: Some(protocol) });
    // By default a channel would fail its calls past 1,024 at once, which one without xDS does not.
    let unlimited =
        message!(Thresholds { max_requests: Some(message!(UInt32Value { value: i32::MAX as u32 })) });
    pack_any(message!(Cluster {
        name: service.into(),
        cluster_discovery_type: Some(ClusterDiscoveryType::Type(DiscoveryType::Eds.into())),
        eds_cluster_config: Some(message!(EdsClusterConfig { eds_config: Some(same_stream()) })),
        circuit_breakers: Some(message!(CircuitBreakers { thresholds: vec![unlimited] })),
        // Envoy would hold some updates back for a second.
        common_lb_config: Some(message!(CommonLbConfig { update_merge_window: Some(Duration::default()) })),
        typed_extension_protocol_options: HashMap::from([(
            HttpProtocolOptions::full_name(),
            pack_any(options),
        )])
    }))
}
