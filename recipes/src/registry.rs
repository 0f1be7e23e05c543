//! A service registry in the layout of Curator's ServiceDiscovery: `/services/NAME/ID`, holding JSON.

use std::ops::Bound;

use latchd_core::{
    Acl, BalancerStep, Data, DrainScope, Error, Node, Path, Permissions, RegistryStep, Stat, StatusStep,
    Step, TreeView,
};
use serde::Serialize;
use serde_json::json;

use crate::group;
use crate::group::Presence;
use crate::plan::{Plan, below, constant, ensure_shared_root, json_data};

pub(crate) const ROOT: &str = "/services";

/// A longer reason for being unhealthy is cut, since a refusal would leave the instance its traffic.
const REASON_BYTES: usize = 256;

pub use latchd_core::{Metadata, ZONE};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub id: String,
    pub address: Address,
    pub metadata: Metadata,
    /// At least 1.
    pub weight: u32,
    /// It gets no new work.
    pub draining: bool,
    /// Why its check fails. It gets no work, and only operators see it.
    pub unhealthy: Option<String>,
}

impl Instance {
    pub fn matches(&self, wanted: &Metadata) -> bool {
        wanted.iter().all(|(key, value)| self.metadata.get(key) == Some(value))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl std::str::FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.rsplit_once(':').and_then(|(host, port)| {
            let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
            let host = bracketed.or((!host.contains(':')).then_some(host))?;
            let plain = !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-._:%".contains(c));
            Some(Self { host: plain.then(|| host.to_owned())?, port: port.parse().ok()? })
        });
        parts.ok_or_else(|| {
            Error::BadArgument(format!("{text:?} is not an address: write HOST:PORT or [IPV6]:PORT"))
        })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// Curator's `ServiceInstance`. It reads `payload` as a Java class, so that stays null, and what is
/// ours goes in fields that it ignores.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Json {
    name: String,
    id: String,
    address: String,
    port: Option<u16>,
    ssl_port: Option<u16>,
    payload: (),
    #[serde(rename = "registrationTimeUTC")]
    registration_time: i64,
    service_type: String,
    uri_spec: (),
    #[serde(skip_serializing_if = "Option::is_none")]
    enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unhealthy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    drained: Option<bool>,
    weight: u32,
    metadata: Metadata,
}

/// An instance that was found in the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registered {
    pub instance: Instance,
    pub tenure: Tenure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenure {
    /// It goes with its hold or its session.
    Session,
    Persistent,
}

impl Registered {
    /// `None` for a node that holds something else.
    pub fn parse(id: &str, data: &Data, stat: &Stat) -> Option<Self> {
        Self::of(id, &latchd_core::Instance::decode(data), data, stat.ephemeral_owner != 0)
    }

    /// With its load. It parses nothing but the reason for being unhealthy.
    pub(crate) fn in_service(service: &Node, id: &str) -> Option<(Self, u32)> {
        let (decoded, load) = service.instance(id)?;
        let node = service.child(id)?;
        let registered = Self::of(id, decoded, &node.data, node.owner().is_some())?;
        Some((registered, load.load.saturating_add(load.reported)))
    }

    fn of(id: &str, decoded: &latchd_core::Instance, data: &Data, has_session: bool) -> Option<Self> {
        let (host, port) = decoded.address()?;
        let instance = Instance {
            id: id.to_owned(),
            address: Address { host: host.to_string(), port },
            metadata: decoded.metadata().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            weight: decoded.weight,
            draining: decoded.is_draining(),
            unhealthy: decoded.reason(data),
        };
        Some(Self { instance, tenure: if has_session { Tenure::Session } else { Tenure::Persistent } })
    }
}

pub fn root() -> Path {
    constant(ROOT)
}

pub fn service_path(service: &str) -> Result<Path, Error> {
    below(&root(), "a service name", service)
}

pub fn instance_path(service: &Path, id: &str) -> Result<Path, Error> {
    below(service, "an instance id", id)
}

/// The weight in the node's data, if it is an instance.
pub(crate) fn weight_of(path: &Path, data: &Data) -> Option<u32> {
    path.parent()?.parent().filter(|root| root.as_str() == ROOT)?;
    Some(Registered::parse(path.name(), data, &Stat::default())?.instance.weight)
}

/// An instance to register. It replaces one with the same id.
pub struct Registration {
    pub service: Path,
    pub instance: Instance,
    pub acl: Acl,
    pub now_ms: i64,
}

impl Registration {
    pub fn for_session(self) -> Result<Presence, Error> {
        Ok(Presence {
            node: instance_path(&self.service, &self.instance.id)?,
            plan: self.plan(Tenure::Session)?,
        })
    }

    pub fn for_good(self) -> Result<Plan, Error> {
        self.plan(Tenure::Persistent)
    }

    fn plan(self, tenure: Tenure) -> Result<Plan, Error> {
        let Instance { id, address, metadata, weight, draining, unhealthy } = self.instance;
        let unhealthy = unhealthy.map(shortened);
        let path = instance_path(&self.service, &id)?;
        let data = json_data(&Json {
            name: self.service.name().to_owned(),
            id,
            address: address.host,
            port: Some(address.port),
            registration_time: self.now_ms,
            service_type: if tenure == Tenure::Session { "DYNAMIC" } else { "PERMANENT" }.to_owned(),
            enabled: (draining || unhealthy.is_some()).then_some(false),
            drained: (draining && unhealthy.is_some()).then_some(true),
            unhealthy: unhealthy.clone(),
            weight,
            metadata,
            ..Json::default()
        })?;
        let mut plan = Plan::from([ensure_shared_root(ROOT)]);
        plan.extend(group::replace(
            &path,
            data,
            self.acl,
            if tenure == Tenure::Session { Step::CreateHeld } else { Step::Create },
        ));
        if unhealthy.is_some() && tenure == Tenure::Session {
            // It changes nothing, but is refused by a cluster that could never make the instance healthy.
            plan.extend(set_health(path.clone(), unhealthy));
        }
        plan.push(Step::Balancer(BalancerStep::SetWeight { path, weight }));
        Ok(plan)
    }
}

/// It leaves the other fields as they are, so an instance keeps its drain and its health.
pub fn update(
    service: &Path,
    Instance { id, address, metadata, weight, .. }: Instance,
) -> Result<Plan, Error> {
    let path = instance_path(service, &id)?;
    let fields = json_data(
        &json!({ "address": address.host, "port": address.port, "weight": weight, "metadata": metadata }),
    )?;
    Ok(Plan::from([
        Step::Registry(RegistryStep::SetFields { path: path.clone(), fields }),
        Step::Balancer(BalancerStep::SetWeight { path, weight }),
    ]))
}

pub fn drain(path: Path, scope: DrainScope) -> Plan {
    Plan::from([StatusStep::Drain { path, scope }.into()])
}

pub fn undrain(path: Path) -> Plan {
    Plan::from([StatusStep::Undrain { path }.into()])
}

/// `unhealthy` is the reason.
pub fn set_health(path: Path, unhealthy: Option<String>) -> Plan {
    Plan::from([StatusStep::SetHealth { path, unhealthy: unhealthy.map(shortened) }.into()])
}

fn shortened(reason: String) -> String {
    reason[..reason.floor_char_boundary(REASON_BYTES)].to_owned()
}

pub fn deregister(path: Path) -> Plan {
    Plan::from([
        Step::CheckAccess { path: path.clone(), needed: Permissions::WRITE },
        Step::Delete { path: path.clone(), version: None },
        StatusStep::ForgetDrain { path }.into(),
    ])
}

/// Which instances a list has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    Any,
}

/// What a caller in this zone is to be given: `wanted` within the zone, while that has such an instance that
/// is healthy and does not drain. Otherwise `None`, and the caller gets those of all zones.
pub fn preferring_zone(
    view: TreeView<'_>,
    service: &Path,
    wanted: &Metadata,
    zone: &str,
) -> Option<Metadata> {
    view.read(service).ok()?.preferring_zone(view, wanted, zone)
}

/// The healthy instances that have this metadata and that the caller may read, each with its load, in order
/// of id after `after`.
pub fn instances<'a>(
    view: TreeView<'a>,
    service: &Path,
    wanted: &'a Metadata,
    after: &str,
) -> Result<impl Iterator<Item = (Registered, u32)> + use<'a>, Error> {
    instances_by_health(view, service, wanted, Health::Healthy, after)
}

/// `instances`, with the unhealthy ones if they are asked for.
pub fn instances_by_health<'a>(
    view: TreeView<'a>,
    service: &Path,
    wanted: &'a Metadata,
    health: Health,
    after: &str,
) -> Result<impl Iterator<Item = (Registered, u32)> + use<'a>, Error> {
    let found = view.find(service)?.map(|service| {
        let is_listed = move |id: &&str| {
            service.instance(id).is_some_and(|(instance, _)| {
                instance.matches(wanted) && (health == Health::Any || !instance.is_unhealthy())
            }) && service.child(id).is_some_and(|node| view.may_read(node))
        };
        service
            .instance_candidates(wanted, after)
            .filter(is_listed)
            .filter_map(|id| Registered::in_service(service, id))
    });
    Ok(found.into_iter().flatten())
}

/// So many services are looked at for one ending, since the caller may be able to read none of them.
const MOST_WITH_ENDING: usize = 256;

fn all_ending_with<'a>(
    view: TreeView<'a>,
    suffix: &str,
) -> impl Iterator<Item = (&'a str, &'a Node)> + use<'a> {
    let root = view.find(&root()).ok().flatten();
    let named =
        root.map(|root| root.services_ending_with(suffix).filter_map(|name| Some((name, root.child(name)?))));
    named.into_iter().flatten().take(MOST_WITH_ENDING)
}

/// The services that the caller may read and that have this name, ignoring case.
pub fn services_named<'a>(view: TreeView<'a>, name: &str) -> impl Iterator<Item = &'a Node> + use<'a> {
    let length = name.len();
    let alike = all_ending_with(view, name).take_while(move |(known, _)| known.len() == length);
    alike.map(|(_, service)| service).filter(move |service| view.may_read(service))
}

/// False only if the caller can find no service whose name ends so, ignoring case.
pub fn may_have_service_ending_with(view: TreeView<'_>, suffix: &str) -> bool {
    all_ending_with(view, suffix).zip(1..).any(|((_, service), count)| {
        count == MOST_WITH_ENDING || view.may_read(service) && service.child_count() > 0
    })
}

/// The services that the caller may read and that have instances, in order after `after`.
pub fn services<'a>(view: TreeView<'a>, after: &'a str) -> Result<impl Iterator<Item = &'a str>, Error> {
    let all =
        view.find(&root())?.into_iter().flat_map(move |root| root.children_from(Bound::Excluded(after)));
    Ok(all.filter(move |(_, node)| view.may_read(node) && node.child_count() > 0).map(|(name, _)| name))
}

/// Of all services together.
pub struct Counts {
    pub instances: usize,
    pub unhealthy: usize,
    pub lasting_drains: usize,
}

pub fn counts(view: TreeView<'_>) -> Counts {
    let root = view.find(&root()).ok().flatten();
    let services = || root.into_iter().flat_map(Node::children).map(|(_, service)| service);
    Counts {
        instances: services().map(Node::child_count).sum(),
        unhealthy: services().map(Node::unhealthy_instances).sum(),
        lasting_drains: root.map_or(0, Node::lasting_drains),
    }
}
