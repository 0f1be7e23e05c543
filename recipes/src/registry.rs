//! A service registry in the layout of Curator's ServiceDiscovery: `/services/NAME/ID`, holding JSON.

use std::collections::BTreeMap;
use std::ops::Bound;

use latchd_core::{Acl, Create, Data, Error, Lifetime, Path, Permissions, Stat, Step, Target, View};
use serde::{Deserialize, Serialize};
use smallvec::smallvec;

use crate::{Plan, constant};

const ROOT: &str = "/services";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub id: String,
    pub address: Address,
    pub metadata: BTreeMap<String, String>,
    /// At least 1.
    pub weight: u32,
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
            Error::BadArgument(format!("{text:.200?} is not an address: write HOST:PORT or [IPV6]:PORT"))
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
    weight: u32,
    metadata: BTreeMap<String, String>,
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
        let instance =
            Instance { id: id.to_owned(), address, metadata: json.metadata, weight: json.weight.max(1) };
        Some(Self {
            instance,
            tenure: if stat.ephemeral_owner == 0 { Tenure::Persistent } else { Tenure::Session },
        })
    }
}

fn below(parent: &Path, what: &str, name: &str) -> Result<Path, Error> {
    if name.is_empty() || name.contains('/') {
        return Err(Error::BadArgument(format!(
            "{name:.200?} is not {what}: that is not empty, and has no /"
        )));
    }
    parent.join(name)
}

pub fn service_path(service: &str) -> Result<Path, Error> {
    below(&constant(ROOT), "a service name", service)
}

pub fn instance_path(service: &Path, id: &str) -> Result<Path, Error> {
    below(service, "an instance id", id)
}

fn encode(service: &Path, instance: Instance, tenure: Tenure, time_ms: i64) -> Result<Data, Error> {
    let json = Json {
        name: service.name().to_owned(),
        id: instance.id,
        address: instance.address.host,
        port: Some(instance.address.port),
        registration_time: time_ms,
        service_type: if tenure == Tenure::Session { "DYNAMIC" } else { "PERMANENT" }.to_owned(),
        weight: instance.weight,
        metadata: instance.metadata,
        ..Json::default()
    };
    Data::new(Some(&serde_json::to_vec(&json).expect("the keys are strings")))
}

/// It replaces an instance with the same id, so that the old session's end cannot take the new one away.
pub fn register(
    service: Path,
    instance: Instance,
    tenure: Tenure,
    acl: Acl,
    now_ms: i64,
) -> Result<Plan, Error> {
    let (path, weight) = (instance_path(&service, &instance.id)?, instance.weight);
    let data = encode(&service, instance, tenure, now_ms)?;
    let create = Create {
        target: Target::Exact(path.clone()),
        data,
        acl: acl.clone(),
        lifetime: Lifetime::Persistent,
    };
    Ok(smallvec![
        // All services share the root, so the first provider's ACL must not become its.
        Step::Ensure { path: constant(ROOT), lifetime: Lifetime::Persistent, acl: Acl::OPEN },
        Step::Ensure { path: service, lifetime: Lifetime::Container, acl },
        Step::CheckAccess { path: path.clone(), needed: Permissions::WRITE },
        Step::Discard { path: path.clone() },
        if tenure == Tenure::Session { Step::Hold(create) } else { Step::Create(create) },
        Step::Weigh { path, weight },
    ])
}

/// `registered` is the instance's stat, if it is known: it fills the fields that only Curator reads.
pub fn update(
    service: &Path,
    instance: Instance,
    registered: Option<Stat>,
    now_ms: i64,
) -> Result<Plan, Error> {
    let (path, weight) = (instance_path(service, &instance.id)?, instance.weight);
    let tenure = if registered.is_some_and(|stat| stat.ephemeral_owner == 0) {
        Tenure::Persistent
    } else {
        Tenure::Session
    };
    let data = encode(service, instance, tenure, registered.map_or(now_ms, |stat| stat.ctime))?;
    Ok(smallvec![Step::SetData { path: path.clone(), data, version: None }, Step::Weigh { path, weight }])
}

pub fn deregister(path: Path) -> Plan {
    smallvec![
        Step::CheckAccess { path: path.clone(), needed: Permissions::WRITE },
        Step::Delete { path, version: None }
    ]
}

/// The instances that the caller may read, each with its load, in order of id after `after`.
pub fn instances<'a>(
    view: View<'a>,
    service: &Path,
    after: &'a str,
) -> Result<impl Iterator<Item = (Registered, u32)> + use<'a>, Error> {
    Ok(view.find(service)?.into_iter().flat_map(move |service| {
        let readable =
            service.children_from(Bound::Excluded(after)).filter(move |(_, node)| view.may_read(node));
        readable.filter_map(|(id, node)| {
            Some((Registered::parse(id, &node.data, &node.stat())?, service.load_of(id)))
        })
    }))
}

/// The services that the caller may read and that have instances, in order after `after`.
pub fn services<'a>(view: View<'a>, after: &'a str) -> Result<impl Iterator<Item = &'a str>, Error> {
    let all = view
        .find(&constant(ROOT))?
        .into_iter()
        .flat_map(move |root| root.children_from(Bound::Excluded(after)));
    Ok(all
        .filter(move |(_, node)| view.may_read(node) && node.child_count() > 0)
        .map(|(name, _)| name.as_str()))
}

pub fn instance_count(view: View<'_>) -> usize {
    let root = view.find(&constant(ROOT)).ok().flatten();
    root.into_iter().flat_map(|root| root.children()).map(|(_, service)| service.child_count()).sum()
}
