//! The registry as DNS records.
//!
//! | name | records |
//! |---|---|
//! | `SERVICE.DOMAIN` | A, AAAA and SRV |
//! | `_SERVICE._tcp.DOMAIN` | SRV |
//! | `HEX.SERVICE.DOMAIN` | the one address that HEX spells, since an SRV record's target must be a name |

use std::collections::BTreeSet;
use std::net::IpAddr;

use hickory_server::proto::op::ResponseCode;
use hickory_server::proto::rr::rdata::{SOA, SRV};
use hickory_server::proto::rr::{Name, RData, Record, RecordType};
use latchd_core::TreeView;
use latchd_recipes::registry::{self, Instance};
use rand::seq::SliceRandom;

const TTL_SECONDS: u32 = 5;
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
}

impl Zone<'_> {
    /// The name is in the domain.
    pub fn find(&self, name: &Name, kind: RecordType) -> Found {
        let labels = name.iter().take(name.iter().count() - self.domain.iter().count());
        let relative = labels.map(String::from_utf8_lossy).collect::<Vec<_>>().join(".").to_ascii_lowercase();
        let mut found = Found::nothing(ResponseCode::NoError);
        match self.records(&relative, kind, &mut found.glue) {
            Some(records) => found.answers.extend(records.into_iter().map(|data| record(name, data))),
            None => found.code = ResponseCode::NXDomain,
        }
        found.soa = found.answers.is_empty().then(|| record(self.domain, self.soa()));
        found
    }

    /// `None` if nothing has this name, or one below it.
    fn records(&self, name: &str, kind: RecordType, glue: &mut Vec<Record>) -> Option<Vec<RData>> {
        if name.is_empty() || name == "_tcp" {
            return Some(Vec::from_iter((name.is_empty() && kind == RecordType::SOA).then(|| self.soa())));
        }
        let by_protocol = name.strip_suffix("._tcp");
        let service = by_protocol.map_or(name, |name| name.strip_prefix('_').unwrap_or(name));
        if let Some(instances) = self.instances(service) {
            return Some(match kind {
                RecordType::SRV => self.locations(service, instances, glue),
                _ if by_protocol.is_some() => Vec::new(),
                _ => addresses(instances.iter().filter_map(ip_of), kind),
            });
        }
        let one = name.split_once('.').and_then(|(label, service)| {
            self.instances(service)?.iter().filter_map(ip_of).find(|ip| label_of(*ip) == label)
        });
        let suffix = format!(".{service}");
        let leads_on = || self.services().any(|known| known.to_ascii_lowercase().ends_with(&suffix));
        (one.is_some() || leads_on()).then(|| addresses(one.into_iter(), kind))
    }

    fn services(&self) -> impl Iterator<Item = &str> {
        registry::services(self.tree, "").into_iter().flatten()
    }

    /// DNS ignores case. Of services that differ only in that, the one in lower case has the name.
    fn instances(&self, service: &str) -> Option<Vec<Instance>> {
        let of = |service: &str| {
            let all = registry::instances(self.tree, &registry::service_path(service).ok()?, "").ok()?;
            let all = all.filter(|(registered, _)| !registered.instance.draining);
            Some(all.map(|(registered, _)| registered.instance).collect::<Vec<_>>())
                .filter(|all| !all.is_empty())
        };
        of(service)
            .or_else(|| self.services().filter(|known| known.eq_ignore_ascii_case(service)).find_map(of))
    }

    fn locations(&self, service: &str, instances: Vec<Instance>, glue: &mut Vec<Record>) -> Vec<RData> {
        let mut seen = BTreeSet::new();
        let mut glued = BTreeSet::new();
        let distinct = instances.into_iter().filter(|instance| seen.insert(instance.address.to_string()));
        let locate = |instance: Instance| {
            let ip = ip_of(&instance);
            let text = match ip {
                Some(ip) => format!("{}.{service}.{}", label_of(ip), self.domain.to_ascii()),
                None => format!("{}.", instance.address.host.trim_end_matches('.')),
            };
            let target = Name::from_labels(text.split_terminator('.').map(str::as_bytes)).ok()?;
            glue.extend(ip.filter(|ip| glued.insert(*ip)).map(|ip| record(&target, ip.into())));
            let weight = instance.weight.try_into().unwrap_or(u16::MAX);
            Some(RData::SRV(SRV::new(0, weight, instance.address.port, target)))
        };
        shuffled(distinct.collect()).into_iter().filter_map(locate).collect()
    }

    /// Nobody copies this zone, so its serial number and timers mean nothing.
    fn soa(&self) -> RData {
        RData::SOA(SOA::new(self.domain.clone(), self.domain.clone(), 1, 3600, 600, 86_400, TTL_SECONDS))
    }
}

fn record(name: &Name, data: RData) -> Record {
    Record::from_rdata(name.clone(), TTL_SECONDS, data)
}

fn ip_of(instance: &Instance) -> Option<IpAddr> {
    instance.address.host.parse().ok()
}

fn label_of(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => hex::encode(ip.octets()),
        IpAddr::V6(ip) => hex::encode(ip.octets()),
    }
}

fn addresses(ips: impl Iterator<Item = IpAddr>, kind: RecordType) -> Vec<RData> {
    let distinct = ips.collect::<BTreeSet<_>>().into_iter().map(RData::from);
    shuffled(distinct.filter(|data| data.record_type() == kind).collect())
}

/// Most programs take the first record.
fn shuffled<T>(mut items: Vec<T>) -> Vec<T> {
    items.shuffle(&mut rand::rng());
    items.truncate(MOST_RECORDS);
    items
}
