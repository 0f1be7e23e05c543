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

/// In order of the address's hash, so that neighbours are a random sample.
#[derive(Clone, Debug, Default)]
pub(super) struct Addresses(SmallSet<(AddressKind, u64, Name)>);

fn key_of(ip: IpAddr) -> (AddressKind, u64) {
    (if ip.is_ipv4() { AddressKind::V4 } else { AddressKind::V6 }, hash(ip))
}

fn keys(instance: &Instance) -> impl Iterator<Item = (AddressKind, u64)> {
    instance.address().into_iter().flat_map(|address @ (host, _)| {
        host.parse().map(key_of).into_iter().chain([(AddressKind::HostAndPort, hash(address))])
    })
}

impl Addresses {
    pub fn add(&mut self, id: &Name, instance: &Instance) {
        for (kind, hash) in keys(instance) {
            self.0.insert((kind, hash, id.clone()), ());
        }
    }

    pub fn remove(&mut self, id: &Name, instance: &Instance) {
        for (kind, hash) in keys(instance) {
            self.0.remove(&(kind, hash, id.clone()));
        }
    }

    /// One instance for each distinct address, once round from `start`.
    pub fn from(&self, kind: AddressKind, start: u64) -> impl Iterator<Item = &Name> {
        let upwards = move |from: u64| {
            std::iter::successors(self.seek(kind, from), move |(hash, _)| {
                self.seek(kind, hash.checked_add(1)?)
            })
        };
        upwards(start).chain(upwards(0).take_while(move |(hash, _)| *hash < start)).map(|(_, id)| id)
    }

    pub fn has(&self, ip: IpAddr) -> bool {
        let (kind, hash) = key_of(ip);
        self.seek(kind, hash).is_some_and(|(found, _)| found == hash)
    }

    fn seek(&self, kind: AddressKind, hash: u64) -> Option<(u64, &Name)> {
        let (found, hash, id) = self.0.key_from(&(kind, hash, Name::default()))?;
        (*found == kind).then_some((*hash, id))
    }

    pub fn heap_size(&self) -> usize {
        self.0.heap_size()
    }
}
