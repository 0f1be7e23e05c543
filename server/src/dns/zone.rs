//! The registry as DNS records.
//!
//! | name | records |
//! |---|---|
//! | `SERVICE.DOMAIN` | A, AAAA and SRV |
//! | `_SERVICE._tcp.DOMAIN` | SRV |
//! | `HEX.SERVICE.DOMAIN` | the one address that HEX spells, since an SRV record's target must be a name |
//! | `NAME.ZONE.zone.DOMAIN` | those of `NAME.DOMAIN`, for the instances in that zone if it has any |
//! | `DOMAIN` | SOA and NS |
//! | `NUMBER.ns.DOMAIN` | the addresses of a name server |

use std::collections::BTreeSet;
use std::net::IpAddr;

use hickory_server::proto::op::ResponseCode;
use hickory_server::proto::rr::rdata::{NS, SOA, SRV};
use hickory_server::proto::rr::{Name, RData, Record, RecordType};
use latchd_core::{AddressKind, Instance, Node, TreeView};
use latchd_recipes::registry;
use rand::seq::SliceRandom;

use super::name_servers::{NameServer, NameServers};

const TTL_SECONDS: u32 = 5;
const NAME_SERVER_TTL_SECONDS: u32 = 60;
/// So many SRV records, with their addresses, fit a reply over TCP.
const MOST_RECORDS: usize = 128;

pub(super) struct Found {
    pub code: ResponseCode,
    pub answers: Vec<Record>,
    /// Tells a resolver how long to remember that there is no answer.
    pub soa: Option<Record>,
    pub glue: Vec<Record>,
}

impl Found {
    pub fn nothing(code: ResponseCode) -> Self {
        Self { code, answers: Vec::new(), soa: None, glue: Vec::new() }
    }
}

pub(super) struct Zone<'a> {
    pub tree: TreeView<'a>,
    pub domain: &'a Name,
    pub name_servers: &'a NameServers,
    /// The address of this machine that the query was sent to.
    pub asked: IpAddr,
}

impl Zone<'_> {
    /// The name is in the domain.
    pub fn find(&self, name: &Name, kind: RecordType) -> Found {
        let labels = name.iter().take(name.iter().count() - self.domain.iter().count());
        let relative = labels.map(String::from_utf8_lossy).collect::<Vec<_>>().join(".").to_ascii_lowercase();
        let mut found = Found::nothing(ResponseCode::NoError);
        if let Some(records) = self.own_records(name, &relative, kind, &mut found.glue) {
            found.answers = records;
        } else if let Some(records) = self.registry_records(&relative, kind, &mut found.glue) {
            found.answers.extend(records.into_iter().map(|data| record(name, data)));
        } else {
            found.code = ResponseCode::NXDomain;
        }
        found.soa = found.answers.is_empty().then(|| self.soa());
        found
    }

    /// Those of the domain itself and of its name servers, which no service can replace.
    fn own_records(
        &self,
        name: &Name,
        relative: &str,
        kind: RecordType,
        glue: &mut Vec<Record>,
    ) -> Option<Vec<Record>> {
        let servers = || self.name_servers.list(self.asked);
        match (relative, kind) {
            ("", RecordType::SOA) => Some(vec![self.soa()]),
            ("", RecordType::NS) => {
                let servers = servers();
                glue.extend(servers.iter().flat_map(address_records));
                let pointer = |server: NameServer| RData::NS(NS(server.name));
                Some(servers.into_iter().map(|server| lasting_record(name, pointer(server))).collect())
            }
            ("", _) => Some(Vec::new()),
            _ if relative.ends_with(".ns") => {
                let server = servers().into_iter().find(|server| server.name == *name)?;
                Some(address_records(&server).filter(|record| record.record_type() == kind).collect())
            }
            _ => None,
        }
    }

    /// `None` if nothing has this name, or one below it. A resolver that asks for one more label at a time takes
    /// NXDOMAIN to mean that too.
    fn registry_records(&self, name: &str, kind: RecordType, glue: &mut Vec<Record>) -> Option<Vec<RData>> {
        let in_zone = name.strip_suffix(".zone").map(|rest| rest.rsplit_once('.'));
        // A name that is made from a service's comes first, or anyone could take it by registering it.
        if let Some(Some((name, zone))) = in_zone
            && let Some(records) = self.records(name, Some(zone), kind, glue)
        {
            return Some(records);
        }
        let is_on_the_way = in_zone == Some(None) || matches!(name, "zone" | "ns");
        self.records(name, None, kind, glue).or_else(|| is_on_the_way.then(Vec::new))
    }

    fn records(
        &self,
        name: &str,
        zone: Option<&str>,
        kind: RecordType,
        glue: &mut Vec<Record>,
    ) -> Option<Vec<RData>> {
        if name == "_tcp" {
            return Some(Vec::new());
        }
        let one = name.split_once('.').and_then(|(label, service)| {
            ip_in(label)
                .filter(|ip| self.service(service).is_some_and(|node| node.has_public_instance_at(*ip)))
        });
        if let Some(data) = one.map(RData::from) {
            return Some(Vec::from_iter((data.record_type() == kind).then_some(data)));
        }
        let by_protocol = name.strip_suffix("._tcp");
        let service = by_protocol.map_or(name, |name| name.strip_prefix('_').unwrap_or(name));
        if let Some(node) = self.service(service) {
            return Some(match kind {
                RecordType::SRV => {
                    self.locations(service, sample(node, zone, AddressKind::HostAndPort), glue)
                }
                _ if by_protocol.is_some() => Vec::new(),
                RecordType::A => addresses(node, zone, AddressKind::V4),
                RecordType::AAAA => addresses(node, zone, AddressKind::V6),
                _ => Vec::new(),
            });
        }
        registry::may_have_service_ending_with(self.tree, &format!(".{service}")).then(Vec::new)
    }

    /// DNS ignores case. Of services that differ only in that, the one in lower case has the name.
    fn service(&self, name: &str) -> Option<&Node> {
        let has_instances =
            |node: &&Node| node.public_instances(None, AddressKind::HostAndPort, 0).next().is_some();
        let exact = registry::service_path(name).ok().and_then(|path| self.tree.read(&path).ok());
        exact.filter(has_instances).or_else(|| registry::services_named(self.tree, name).find(has_instances))
    }

    fn locations(&self, service: &str, instances: Vec<&Instance>, glue: &mut Vec<Record>) -> Vec<RData> {
        let mut glued = BTreeSet::new();
        let locate = |instance: &Instance| {
            let (host, port) = instance.address()?;
            let ip = ip_of(instance);
            let text = match ip {
                Some(ip) => format!("{}.{service}.{}", label_of(ip), self.domain.to_ascii()),
                None => format!("{}.", host.trim_end_matches('.')),
            };
            let target = Name::from_labels(text.split_terminator('.').map(str::as_bytes)).ok()?;
            glue.extend(ip.filter(|ip| glued.insert(*ip)).map(|ip| record(&target, ip.into())));
            let weight = instance.weight.try_into().unwrap_or(u16::MAX);
            Some(RData::SRV(SRV::new(0, weight, port, target)))
        };
        instances.into_iter().filter_map(locate).collect()
    }

    /// Nobody copies this zone, so its serial number and timers mean nothing.
    fn soa(&self) -> Record {
        let first = self.name_servers.list(self.asked).into_iter().next().map(|server| server.name);
        let mailbox = self.domain.prepend_label("hostmaster").ok();
        let [first, mailbox] = [first, mailbox].map(|name| name.unwrap_or_else(|| self.domain.clone()));
        record(self.domain, RData::SOA(SOA::new(first, mailbox, 1, 3600, 600, 1_209_600, TTL_SECONDS)))
    }
}

fn address_records(server: &NameServer) -> impl Iterator<Item = Record> {
    server.addresses.iter().map(|ip| lasting_record(&server.name, RData::from(*ip)))
}

fn lasting_record(name: &Name, data: RData) -> Record {
    Record::from_rdata(name.clone(), NAME_SERVER_TTL_SECONDS, data)
}

fn record(name: &Name, data: RData) -> Record {
    Record::from_rdata(name.clone(), TTL_SECONDS, data)
}

fn ip_of(instance: &Instance) -> Option<IpAddr> {
    instance.address()?.0.parse().ok()
}

fn label_of(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => hex::encode(ip.octets()),
        IpAddr::V6(ip) => hex::encode(ip.octets()),
    }
}

fn ip_in(label: &str) -> Option<IpAddr> {
    let octets = hex::decode(label).ok()?;
    <[u8; 4]>::try_from(&octets[..])
        .map(IpAddr::from)
        .or(<[u8; 16]>::try_from(&octets[..]).map(IpAddr::from))
        .ok()
}

fn addresses(service: &Node, zone: Option<&str>, kind: AddressKind) -> Vec<RData> {
    sample(service, zone, kind).into_iter().filter_map(ip_of).map(RData::from).collect()
}

/// Shuffled, since most programs take the first record.
fn sample<'a>(service: &'a Node, zone: Option<&str>, kind: AddressKind) -> Vec<&'a Instance> {
    // A and AAAA fall back together, or a program that asks for both would leave a zone that has only one kind.
    let alike: &[AddressKind] = match kind {
        AddressKind::V4 | AddressKind::V6 => &[AddressKind::V4, AddressKind::V6],
        AddressKind::HostAndPort => &[AddressKind::HostAndPort],
    };
    let zone =
        zone.filter(|_| alike.iter().any(|kind| service.public_instances(zone, *kind, 0).next().is_some()));
    let mut instances: Vec<_> =
        service.public_instances(zone, kind, rand::random()).take(MOST_RECORDS).collect();
    instances.shuffle(&mut rand::rng());
    instances
}
