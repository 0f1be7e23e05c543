//! The servers in the domain's NS records: the members, unless the settings name others.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use futures_util::future::join_all;
use hickory_server::proto::rr::Name;
use latchd_replica::Replica;
use parking_lot::Mutex;
use tokio::net::lookup_host;

use crate::Endpoint;
use crate::settings::{DnsSettings, NameServerSetting};

/// How often members' host names are looked up again.
const REFRESH: Duration = Duration::from_secs(30);

pub(super) struct NameServer {
    pub name: Name,
    /// Empty if its name is in another domain.
    pub addresses: Vec<IpAddr>,
}

pub(super) struct NameServers {
    settings: DnsSettings,
    own_id: u64,
    /// The addresses of the host that each member advertises.
    members: Mutex<BTreeMap<u64, Vec<IpAddr>>>,
}

impl NameServers {
    pub fn new(settings: &DnsSettings, own_id: u64) -> Self {
        Self { settings: settings.clone(), own_id, members: Mutex::default() }
    }

    /// For a query that was sent to the address `asked`.
    pub fn list(&self, asked: IpAddr) -> Vec<NameServer> {
        if self.settings.name_servers.is_empty() {
            let members = self.members_for(asked.to_canonical()).into_iter();
            return members.filter_map(|(id, addresses)| self.numbered(id, addresses)).collect();
        }
        let listed = |(number, setting): (u64, &NameServerSetting)| match setting {
            NameServerSetting::Address(ip) => self.numbered(number, vec![*ip]),
            NameServerSetting::Name(name) => Some(NameServer { name: name.clone(), addresses: Vec::new() }),
        };
        (1..).zip(&self.settings.name_servers).filter_map(listed).collect()
    }

    /// A resolver on another machine must not be sent to its own loopback.
    fn members_for(&self, asked: IpAddr) -> BTreeMap<u64, Vec<IpAddr>> {
        let mut members = self.members.lock().clone();
        members.retain(|_, addresses| {
            addresses.retain(|ip| asked.is_loopback() || !ip.is_loopback());
            !addresses.is_empty()
        });
        if !self.settings.listen.is_wildcard() || !members.contains_key(&self.own_id) {
            members.insert(self.own_id, vec![asked]);
        }
        members
    }

    fn numbered(&self, number: u64, addresses: Vec<IpAddr>) -> Option<NameServer> {
        let name =
            Name::from_ascii(format!("{number}.ns")).ok()?.append_domain(&self.settings.domain).ok()?;
        Some(NameServer { name, addresses })
    }

    /// Looks up the members' hosts ahead of time, so that no query waits for that.
    pub async fn follow_members(&self, replica: &Replica) {
        if !self.settings.name_servers.is_empty() {
            return;
        }
        let mut changes = replica.linked().await.client_addresses();
        loop {
            let advertised: Vec<(u64, Endpoint)> = replica.read(|view| {
                view.client_addresses()
                    .filter_map(|(id, address)| Some((id, address.parse().ok()?)))
                    .collect()
            });
            self.members.lock().retain(|id, _| advertised.iter().any(|(member, _)| member == id));
            join_all(advertised.iter().map(|(id, endpoint)| self.look_up(*id, endpoint))).await;
            tokio::select! {
                Ok(()) = changes.changed() => {}
                () = tokio::time::sleep(REFRESH) => {}
            }
        }
    }

    /// If it fails, the member keeps the addresses that it had.
    async fn look_up(&self, id: u64, endpoint: &Endpoint) {
        let Ok(found) = lookup_host((endpoint.host.as_str(), endpoint.port)).await else { return };
        let mut addresses: Vec<_> = found.map(|address| address.ip()).collect();
        addresses.sort_unstable();
        addresses.dedup();
        self.members.lock().insert(id, addresses);
    }
}
