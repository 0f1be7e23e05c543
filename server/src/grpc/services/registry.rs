use std::collections::BTreeMap;

use latchd_core::{Committed, Error, Event, Path, View, Zxid};
use latchd_proto::v1::{self, *};
use latchd_recipes::Plan;
use latchd_recipes::registry::{self, Registered, Tenure};
use latchd_replica::Topic;
use prost::Message;

use crate::grpc::call::Call;
use crate::grpc::convert::{self, PAGE_ITEMS};
use crate::grpc::feed::{Feed, Start};
use crate::grpc::routes::Routes;
use crate::grpc::wait::{Claiming, Progress};

pub(super) fn add(routes: &mut Routes) {
    routes.hold("Registry/Hold", "registry", |call, request: RegisterRequest| {
        let (plan, id) = register(call, &request.service, request.instance, Tenure::Session, &request.acl)?;
        let evaluate = Box::new(move |_: View<'_>, _: &Committed, hold: latchd_core::HoldId| {
            Ok(Progress::Granted(Registration { hold: hold.0, id: id.clone() }))
        });
        Ok(Claiming { plan, patience: None, evaluate })
    });
    routes.write(|call, request: RegisterPersistentRequest| {
        let (plan, id) =
            register(call, &request.service, request.instance, Tenure::Persistent, &request.acl)?;
        Ok((plan, |_: &Committed| Registration { hold: 0, id }))
    });
    routes.write(|call, request: UpdateInstanceRequest| {
        let (service, instance) = (registry::service_path(&request.service)?, parse(request.instance)?);
        let path = registry::instance_path(&service, &instance.id)?;
        let stat = call
            .channel
            .link
            .read(|view| view.state().view(call.caller()).read(&path).ok().map(|node| node.stat()));
        Ok((
            registry::update(&service, instance, stat, call.channel.link.wall_clock_ms())?,
            |_: &Committed| UpdateInstanceResponse {},
        ))
    });
    routes.write(|_, request: DeregisterRequest| {
        let path = registry::instance_path(&registry::service_path(&request.service)?, &request.id)?;
        Ok((registry::deregister(path), |_: &Committed| DeregisterResponse {}))
    });
    routes.read_as_asked(ListInstancesRequest::consistency, |reading, request| {
        let (instances, next) =
            page(reading.tree, &registry::service_path(&request.service)?, &request.after)?;
        Ok(ListInstancesResponse { instances, next })
    });
    routes.read(|reading, request: ListServicesRequest| {
        let (services, next) = convert::page_of_names(
            registry::services(reading.tree, &request.after)?.map(str::to_owned),
            PAGE_ITEMS,
        );
        Ok(ListServicesResponse { services, next })
    });
    routes.feed(|request: WatchServiceRequest| {
        Ok(Watch { service: registry::service_path(&request.service)?, next: String::new() })
    });
}

fn parse(instance: Option<Instance>) -> Result<registry::Instance, Error> {
    let Instance { id, address, metadata, weight, .. } = instance.unwrap_or_default();
    let address: registry::Address = address.parse()?;
    Ok(registry::Instance {
        id: if id.is_empty() { address.to_string() } else { id },
        address,
        metadata,
        weight: weight.max(1),
    })
}

pub(super) fn instance(Registered { instance, tenure }: Registered) -> Instance {
    let registry::Instance { id, address, metadata, weight } = instance;
    Instance {
        id,
        address: address.to_string(),
        metadata,
        weight,
        load: 0,
        persistent: tenure == Tenure::Persistent,
    }
}

fn register(
    call: &Call<'_>,
    service: &str,
    instance: Option<Instance>,
    tenure: Tenure,
    acl: &[v1::AclEntry],
) -> Result<(Plan, String), Error> {
    let (service, instance, acl) =
        (registry::service_path(service)?, parse(instance)?, convert::acl_or_open(acl, call.caller())?);
    let id = instance.id.clone();
    Ok((registry::register(service, instance, tenure, acl, call.channel.link.wall_clock_ms())?, id))
}

fn page(tree: View<'_>, service: &Path, after: &str) -> Result<(Vec<Instance>, String), Error> {
    let all =
        registry::instances(tree, service, after)?.map(|(found, load)| Instance { load, ..instance(found) });
    let (instances, more) = convert::page(all, PAGE_ITEMS, Message::encoded_len);
    let next = instances.last().filter(|_| more).map(|last| last.id.clone()).unwrap_or_default();
    Ok((instances, next))
}

struct Watch {
    service: Path,
    next: String,
}

impl Feed for Watch {
    type Item = WatchServiceResponse;

    fn topics(&self) -> Vec<Topic> {
        vec![Topic::Subtree(self.service.clone())]
    }

    fn page(&mut self, tree: View<'_>, start: Start) -> Result<(WatchServiceResponse, bool), Error> {
        let present;
        (present, self.next) = page(tree, &self.service, &self.next)?;
        Ok((
            WatchServiceResponse { reset: start != Start::NextPage, present, gone: Vec::new(), more: true },
            !self.next.is_empty(),
        ))
    }

    /// An instance that replaces another of its id is one change, and is never seen to be gone.
    fn changed(&mut self, tree: View<'_>, changes: &[&Event]) -> Result<Vec<WatchServiceResponse>, Error> {
        tree.find(&self.service)?;
        let of_instances = changes
            .iter()
            .filter(|change| change.path.split().is_some_and(|(parent, _)| parent == self.service.as_str()));
        let latest: BTreeMap<_, _> = of_instances
            .filter(|change| change.may_read_parent(tree.caller()))
            .map(|change| (change.path.name(), change))
            .collect();
        let states = latest.into_iter().map(|(id, change)| {
            let found =
                change.may_read(tree.caller()).then(|| Registered::parse(id, &change.data, &change.stat));
            found.flatten().map(instance).ok_or(id)
        });
        let pages =
            convert::pages(states, |state| state.as_ref().map_or_else(|id| id.len(), Message::encoded_len));
        let response = |states: Vec<Result<Instance, &str>>| {
            let gone = states.iter().filter_map(|state| Some(state.as_ref().err()?.to_string())).collect();
            WatchServiceResponse {
                reset: false,
                gone,
                present: states.into_iter().flatten().collect(),
                more: true,
            }
        };
        Ok(pages.map(response).collect())
    }

    fn seal(response: &mut WatchServiceResponse, _: Zxid) {
        response.more = false;
    }
}
