use latchd_core::{Committed, Data, Error, Node, Path, Stat, TreeView};
use latchd_proto::v1::*;
use latchd_recipes::registry::{self, Registered, Tenure};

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
    routes.write(|_, DrainRequest { service, id, undo }| {
        Ok((registry::set_draining(instance_path(&service, &id)?, !undo)?, |_: &Committed| DrainResponse {}))
    });
    routes.write(|_, DeregisterRequest { service, id }| {
        Ok((registry::deregister(instance_path(&service, &id)?), |_: &Committed| DeregisterResponse {}))
    });
    routes.read_as_asked(ListInstancesRequest::consistency, |reading, request| {
        let ListInstancesRequest { service, matching, after, .. } = request;
        let service = registry::service_path(&service)?;
        let weight = |node: &Node| {
            paging::weight(node.instance_candidates(&matching, &after).filter_map(|id| node.child(id)))
        };
        reading.afford(|| reading.tree.read(&service).map_or(0, |node| 4 * weight(node)))?;
        let wanted = registry::instances(reading.tree, &service, &matching, &after)?;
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
    routes.feed(|_, WatchServiceRequest { service, matching }| {
        Ok(Listing { parent: registry::service_path(&service)?, entries: Matching(matching) })
    });
}

struct Matching(registry::Metadata);

impl Entries for Matching {
    type Part = WatchServiceResponse;

    fn variant(&self) -> String {
        format!("service {:?}", self.0)
    }

    fn present<'a>(
        &'a self,
        tree: TreeView<'a>,
        service: &Path,
        after: &str,
    ) -> Result<impl Iterator<Item = (String, Instance)>, Error> {
        Ok(registry::instances(tree, service, &self.0, after)?
            .map(|(found, _)| (found.instance.id.clone(), instance(found))))
    }

    fn of_event(&self, id: &str, data: &Data, stat: &Stat) -> Option<Instance> {
        Registered::parse(id, data, stat).filter(|found| found.instance.matches(&self.0)).map(instance)
    }
}

pub(super) fn instance_path(service: &str, id: &str) -> Result<Path, Error> {
    registry::instance_path(&registry::service_path(service)?, id)
}

fn parse(instance: Option<Instance>) -> Result<registry::Instance, Error> {
    let Instance { id, address, metadata, weight, draining, .. } = instance.unwrap_or_default();
    let address: registry::Address = address.parse()?;
    let id = if id.is_empty() { address.to_string() } else { id };
    Ok(registry::Instance { id, address, metadata, weight: weight.max(1), draining })
}

pub(super) fn instance(Registered { instance, tenure }: Registered) -> Instance {
    let registry::Instance { id, address, metadata, weight, draining } = instance;
    Instance {
        id,
        address: address.to_string(),
        metadata,
        weight,
        load: 0,
        persistent: tenure == Tenure::Persistent,
        draining,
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
