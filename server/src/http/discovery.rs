//! `/sd/prometheus`: the registered instances, for Prometheus's `http_sd_configs`.

use std::collections::BTreeMap;

use axum::Extension;
use axum::extract::Query;
use axum::response::Response;
use latchd_recipes::registry::{self, Health, Instance};
use serde::{Deserialize, Serialize};

use super::guard::Visitor;
use super::refusal::Refusal;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wanted {
    service: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Group {
    targets: [String; 1],
    labels: BTreeMap<String, String>,
}

/// Without a quorum it fails, and Prometheus keeps the targets that it has.
pub(super) async fn targets(
    Extension(visitor): Extension<Visitor>,
    Query(Wanted { service }): Query<Wanted>,
) -> Result<Response, Refusal> {
    visitor.context.replica.link()?.read_index().await?;
    let groups = visitor.read(usize::MAX, move |state, caller| {
        let tree = state.view(caller);
        let mut groups = Vec::new();
        let services = match &service {
            Some(service) => vec![service.as_str()],
            None => registry::services(tree, "")?.collect(),
        };
        for service in services {
            // An unhealthy instance is the one whose metrics are most wanted.
            let instances = registry::instances_by_health(
                tree,
                &registry::service_path(service)?,
                const { &registry::Metadata::new() },
                Health::Any,
                "",
            )?;
            groups.extend(instances.map(|(registered, _)| group(service, registered.instance)));
        }
        Ok(groups)
    });
    groups.await
}

/// Every label has a prefix, so that no provider can set one that steers Prometheus.
fn group(service: &str, Instance { id, address, metadata, weight, draining, unhealthy }: Instance) -> Group {
    let own = [
        ("service", service.to_owned()),
        ("instance", id),
        ("weight", weight.to_string()),
        ("draining", draining.to_string()),
        ("healthy", unhealthy.is_none().to_string()),
    ];
    let metadata = metadata.into_iter().map(|(key, value)| {
        (format!("metadata_{}", key.replace(|c: char| !c.is_ascii_alphanumeric(), "_")), value)
    });
    let labels = own.map(|(name, value)| (name.to_owned(), value)).into_iter().chain(metadata);
    Group {
        targets: [address.to_string()],
        labels: labels.map(|(name, value)| (format!("__meta_latchd_{name}"), value)).collect(),
    }
}
