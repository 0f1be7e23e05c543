//! The addresses that DNS gives for a service.

use std::net::IpAddr;

use super::instance::Instance;
use super::labels::hash;
use crate::types::{Name, SmallSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddressKind {
    V4,
    V6,
    HostAndPort,
}

/// A zone with a longer name cannot be asked for.
const MAX_LABEL_BYTES: usize = 63;

/// The addresses that one query can ask for: those of a kind, in one zone or in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Group(u64);

impl Group {
    fn of(zone: Option<&str>, kind: AddressKind) -> Self {
        Self(hash((zone.map(str::to_ascii_lowercase), kind as u8)))
    }
}

/// In order of the address's hash, so that neighbours are a random sample.
#[derive(Clone, Debug, Default)]
pub(super) struct Addresses(SmallSet<(Group, u64, Name)>);

fn key_of(ip: IpAddr) -> (AddressKind, u64) {
    (if ip.is_ipv4() { AddressKind::V4 } else { AddressKind::V6 }, hash(ip))
}

fn keys(instance: &Instance) -> impl Iterator<Item = (Group, u64)> {
    let zone = instance.zone().map(Name::as_str);
    let zone = zone.filter(|zone| zone.len() <= MAX_LABEL_BYTES);
    let addresses = instance.address().into_iter().flat_map(|address @ (host, _)| {
        host.parse().map(key_of).into_iter().chain([(AddressKind::HostAndPort, hash(address))])
    });
    addresses.flat_map(move |(kind, hash)| {
        [None].into_iter().chain(zone.map(Some)).map(move |zone| (Group::of(zone, kind), hash))
    })
}

impl Addresses {
    pub fn add(&mut self, id: &Name, instance: &Instance) {
        for (group, hash) in keys(instance) {
            self.0.insert((group, hash, id.clone()), ());
        }
    }

    pub fn remove(&mut self, id: &Name, instance: &Instance) {
        for (group, hash) in keys(instance) {
            self.0.remove(&(group, hash, id.clone()));
        }
    }

    /// One instance for each distinct address, once round from `start`.
    pub fn from<'a>(
        &'a self,
        zone: Option<&str>,
        kind: AddressKind,
        start: u64,
    ) -> impl Iterator<Item = &'a Name> + use<'a> {
        let group = Group::of(zone, kind);
        let upwards = move |from: u64| {
            std::iter::successors(self.seek(group, from), move |(hash, _)| {
                self.seek(group, hash.checked_add(1)?)
            })
        };
        upwards(start).chain(upwards(0).take_while(move |(hash, _)| *hash < start)).map(|(_, id)| id)
    }

    pub fn has(&self, ip: IpAddr) -> bool {
        let (kind, hash) = key_of(ip);
        self.seek(Group::of(None, kind), hash).is_some_and(|(found, _)| found == hash)
    }

    fn seek(&self, group: Group, hash: u64) -> Option<(u64, &Name)> {
        let (found, hash, id) = self.0.key_from(&(group, hash, Name::default()))?;
        (*found == group).then_some((*hash, id))
    }

    pub fn heap_size(&self) -> usize {
        self.0.heap_size()
    }
}
