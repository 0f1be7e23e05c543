use latchd_core::{Committed, Data, DrainScope, Error, Node, Path, Stat, TreeView};
use latchd_proto::v1::drain_request::Scope;
use latchd_proto::v1::*;
use latchd_recipes::registry::{self, Health, Metadata, Registered, Tenure};

use crate::grpc::call::Call;
use crate::grpc::convert;
use crate::grpc::listing::{Entries, Listing};
use crate::grpc::paging::{self, PAGE_ITEMS};
use crate::grpc::routes::Routes;
use crate::grpc::wait::Acquire;

pub(super) fn add(routes: &mut Routes) {
    routes.leasable_hold(
        "Registry/Hold",
        "registry",
        |call, RegisterRequest { service, instance, acl, .. }| {
            let recipe = registration(call, &service, instance, &acl)?.for_session()?;
            Ok(Acquire {
                recipe,
                wait_ms: None,
                reply: |node, hold| Registration {
                    hold: hold.0,
                    id: node.name().to_owned(),
                    ..Default::default()
                },
            })
        },
    );
    routes.write(|call, RegisterPersistentRequest { service, instance, acl }| {
        let registration = registration(call, &service, instance, &acl)?;
        let id = registration.instance.id.clone();
        Ok((registration.for_good()?, |_: &Committed| Registration { id, ..Default::default() }))
    });
    routes.write(|_, UpdateInstanceRequest { service, instance }| {
        Ok((registry::update(&registry::service_path(&service)?, parse(instance)?)?, |_: &Committed| {
            UpdateInstanceResponse {}
        }))
    });
    routes.write(|_, request: DrainRequest| {
        let path = instance_path(&request.service, &request.id)?;
        let scope = match request.scope() {
            Scope::Unspecified => DrainScope::ByCaller,
            Scope::Registration => DrainScope::Registration,
            Scope::Id => DrainScope::Id,
        };
        let plan = if request.undo { registry::undrain(path) } else { registry::drain(path, scope) };
        Ok((plan, |_: &Committed| DrainResponse {}))
    });
    routes.write(|_, SetHealthRequest { service, id, unhealthy }| {
        let plan = registry::set_health(instance_path(&service, &id)?, reason(unhealthy));
        Ok((plan, |_: &Committed| SetHealthResponse {}))
    });
    routes.write(|_, DeregisterRequest { service, id }| {
        Ok((registry::deregister(instance_path(&service, &id)?), |_: &Committed| DeregisterResponse {}))
    });
    routes.read_as_asked(ListInstancesRequest::consistency, |reading, request| {
        let ListInstancesRequest { service, matching, after, zone, include_unhealthy, .. } = request;
        let service = registry::service_path(&service)?;
        let weight = |node: &Node| {
            paging::weight(node.instance_candidates(&matching, &after).filter_map(|id| node.child(id)))
        };
        reading.afford(|| reading.tree.read(&service).map_or(0, |node| 4 * weight(node)))?;
        let matching =
            registry::preferring_zone(reading.tree, &service, &matching, &zone).unwrap_or(matching);
        let wanted = registry::instances_by_health(
            reading.tree,
            &service,
            &matching,
            health(include_unhealthy),
            &after,
        )?;
        let (instances, next) =
            paging::page_by(wanted.map(|(found, load)| Instance { load, ..instance(found) }), |instance| {
                &instance.id
            });
        Ok(ListInstancesResponse { instances, next })
    });
    routes.read(|reading, request: ListServicesRequest| {
        reading.afford(|| reading.tree.read(&registry::root()).map_or(0, Node::child_count))?;
        let names = registry::services(reading.tree, &request.after)?.map(str::to_owned);
        let (services, next) = paging::page_of_names(names, PAGE_ITEMS);
        Ok(ListServicesResponse { services, next })
    });
    routes.feed(|_, WatchServiceRequest { service, matching, zone, include_unhealthy }| {
        let entries = Selection { matching, zone, in_zone: None, health: health(include_unhealthy) };
        Ok(Listing { parent: registry::service_path(&service)?, entries })
    });
}

fn health(include_unhealthy: bool) -> Health {
    if include_unhealthy { Health::Any } else { Health::Healthy }
}

fn reason(unhealthy: String) -> Option<String> {
    Some(unhealthy).filter(|reason| !reason.is_empty())
}

/// The instances that a watch is about.
struct Selection {
    matching: Metadata,
    zone: String,
    /// Takes the place of `matching` while the zone can take the caller's work.
    in_zone: Option<Metadata>,
    health: Health,
}

impl Selection {
    fn wanted(&self) -> &Metadata {
        self.in_zone.as_ref().unwrap_or(&self.matching)
    }
}

impl Entries for Selection {
    type Part = WatchServiceResponse;

    fn variant(&self) -> String {
        format!("service {:?} {:?}", self.wanted(), self.health)
    }

    fn is_adaptive(&self) -> bool {
        !self.zone.is_empty()
    }

    fn adapt(&mut self, tree: TreeView<'_>, service: &Path) -> bool {
        let in_zone = registry::preferring_zone(tree, service, &self.matching, &self.zone);
        std::mem::replace(&mut self.in_zone, in_zone).is_some() != self.in_zone.is_some()
    }

    fn present<'a>(
        &'a self,
        tree: TreeView<'a>,
        service: &Path,
        after: &str,
    ) -> Result<impl Iterator<Item = (String, Instance)>, Error> {
        Ok(registry::instances_by_health(tree, service, self.wanted(), self.health, after)?
            .map(|(found, _)| (found.instance.id.clone(), instance(found))))
    }

    fn of_event(&self, id: &str, data: &Data, stat: &Stat) -> Option<Instance> {
        let is_listed = |Registered { instance, .. }: &Registered| {
            instance.matches(self.wanted()) && (self.health == Health::Any || instance.unhealthy.is_none())
        };
        Registered::parse(id, data, stat).filter(is_listed).map(instance)
    }
}

pub(super) fn instance_path(service: &str, id: &str) -> Result<Path, Error> {
    registry::instance_path(&registry::service_path(service)?, id)
}

fn parse(instance: Option<Instance>) -> Result<registry::Instance, Error> {
    let Instance { id, address, metadata, weight, draining, unhealthy, .. } = instance.unwrap_or_default();
    let address: registry::Address = address.parse()?;
    let id = if id.is_empty() { address.to_string() } else { id };
    Ok(registry::Instance {
        id,
        address,
        metadata,
        weight: weight.max(1),
        draining,
        unhealthy: reason(unhealthy),
    })
}

pub(super) fn instance(Registered { instance, tenure }: Registered) -> Instance {
    let registry::Instance { id, address, metadata, weight, draining, unhealthy } = instance;
    Instance {
        id,
        address: address.to_string(),
        metadata,
        weight,
        load: 0,
        persistent: tenure == Tenure::Persistent,
        draining,
        unhealthy: unhealthy.unwrap_or_default(),
    }
}

fn registration(
    call: &Call<'_>,
    service: &str,
    instance: Option<Instance>,
    acl: &[AclEntry],
) -> Result<registry::Registration, Error> {
    let service = registry::service_path(service)?;
    let acl = convert::acl_or_open(acl, call.caller())?;
    Ok(registry::Registration {
        service,
        instance: parse(instance)?,
        acl,
        now_ms: call.channel.link.wall_clock_ms(),
    })
}
