//! Services, and the load on each instance.

use latchd_core::{Caller, Error, State};
use latchd_recipes::registry::{self, Health, Instance, Tenure};
use serde_json::{Value, json};

use super::paging::{PARTS, Place, page};

/// All services with their first instances, or a page of the instances of one.
pub(super) fn list(state: &State, caller: &Caller, place: &Place) -> Result<Value, Error> {
    let tree = state.view(caller);
    let describe = |service: &str, after: &str, most: usize| {
        let all = registry::instances_by_health(
            tree,
            &registry::service_path(service)?,
            const { &registry::Metadata::new() },
            Health::Any,
            after,
        )?;
        let mut instances = all.map(|(registered, load)| {
            let Instance { id, address, metadata, weight, draining, unhealthy } = registered.instance;
            json!({
                "id": id, "address": address.to_string(), "metadata": metadata, "weight": weight,
                "load": load, "draining": draining, "persistent": registered.tenure == Tenure::Persistent,
                "unhealthy": unhealthy,
            })
        });
        let items: Vec<_> = instances.by_ref().take(most).collect();
        Ok::<_, Error>(
            json!({ "name": service, "instances": { "items": items, "more": instances.next().is_some() } }),
        )
    };
    if place.name.is_empty() {
        let services = registry::services(tree, &place.after)?;
        return Ok(page(services.filter_map(|service| describe(service, "", PARTS).ok())));
    }
    Ok(page([describe(&place.name, &place.after, super::paging::PAGE)?].into_iter()))
}
