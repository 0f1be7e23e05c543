//! A service registry in the layout of Curator's ServiceDiscovery: `/services/NAME/ID`, holding JSON.

use std::collections::BTreeMap;
use std::ops::Bound;

use latchd_core::{Acl, BalancerStep, Data, Error, Path, Permissions, RegistryStep, Stat, Step, TreeView};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::group;
use crate::group::Presence;
use crate::plan::{Plan, below, constant, ensure_shared_root, json_data};

pub(crate) const ROOT: &str = "/services";

pub type Metadata = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub id: String,
    pub address: Address,
    pub metadata: Metadata,
    /// At least 1.
    pub weight: u32,
    /// It gets no new work.
    pub draining: bool,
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
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Json {
    name: String,
    id: String,
    address: String,
    port: Option<u16>,
    ssl_port: Option<u16>,
    #[serde(skip_deserializing)]
    payload: (),
    #[serde(rename = "registrationTimeUTC")]
    registration_time: i64,
    service_type: String,
    #[serde(skip_deserializing)]
    uri_spec: (),
    #[serde(skip_serializing_if = "Option::is_none")]
    enabled: Option<bool>,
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
        let json: Json = serde_json::from_slice(data.bytes()).ok()?;
        let address = Address { host: json.address, port: json.port.or(json.ssl_port)? };
        let weight = json.weight.max(1);
        let draining = json.enabled == Some(false);
        let instance = Instance { id: id.to_owned(), address, metadata: json.metadata, weight, draining };
        Some(Self {
            instance,
            tenure: if stat.ephemeral_owner == 0 { Tenure::Persistent } else { Tenure::Session },
        })
    }
}

pub fn service_path(service: &str) -> Result<Path, Error> {
    below(&constant(ROOT), "a service name", service)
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
        let Instance { id, address, metadata, weight, draining } = self.instance;
        let path = instance_path(&self.service, &id)?;
        let data = json_data(&Json {
            name: self.service.name().to_owned(),
            id,
            address: address.host,
            port: Some(address.port),
            registration_time: self.now_ms,
            service_type: if tenure == Tenure::Session { "DYNAMIC" } else { "PERMANENT" }.to_owned(),
            enabled: draining.then_some(false),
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
        plan.push(Step::Balancer(BalancerStep::SetWeight { path, weight }));
        Ok(plan)
    }
}

/// It leaves the other fields as they are, so an instance that is draining goes on draining.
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

/// Curator's providers pass over an instance that is not enabled, as the balancer does.
pub fn set_draining(path: Path, draining: bool) -> Result<Plan, Error> {
    Ok(Plan::from([Step::Registry(RegistryStep::SetFields {
        path,
        fields: json_data(&json!({ "enabled": !draining }))?,
    })]))
}

pub fn deregister(path: Path) -> Plan {
    Plan::from([
        Step::CheckAccess { path: path.clone(), needed: Permissions::WRITE },
        Step::Delete { path, version: None },
    ])
}

/// The instances that the caller may read, each with its load, in order of id after `after`.
pub fn instances<'a>(
    view: TreeView<'a>,
    service: &Path,
    after: &'a str,
) -> Result<impl Iterator<Item = (Registered, u32)> + use<'a>, Error> {
    let pool = view.find(service)?;
    Ok(group::members(view, service, after)?.filter_map(move |(id, node)| {
        let instance = pool?.load_of(id);
        Some((
            Registered::parse(id, &node.data, &node.stat())?,
            instance.load.saturating_add(instance.reported),
        ))
    }))
}

/// The services that the caller may read and that have instances, in order after `after`.
pub fn services<'a>(view: TreeView<'a>, after: &'a str) -> Result<impl Iterator<Item = &'a str>, Error> {
    let all = view
        .find(&constant(ROOT))?
        .into_iter()
        .flat_map(move |root| root.children_from(Bound::Excluded(after)));
    Ok(all
        .filter(move |(_, node)| view.may_read(node) && node.child_count() > 0)
        .map(|(name, _)| name.as_str()))
}

pub fn instance_count(view: TreeView<'_>) -> usize {
    let root = view.find(&constant(ROOT)).ok().flatten();
    root.into_iter().flat_map(|root| root.children()).map(|(_, service)| service.child_count()).sum()
}
