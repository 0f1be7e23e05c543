//! Where a member listens for clients.

use super::keys::Keys;
use super::{Endpoint, ServerLine, SettingsError, host_name};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ports {
    /// The port that clients are told of: the plain one, if there are two.
    pub client: Endpoint,
    pub client_requires_tls: bool,
    pub secure: Option<Endpoint>,
    pub metrics: Option<Endpoint>,
    pub advertise: Option<Endpoint>,
    /// The name by which peers know this machine.
    pub own_host: Option<String>,
}

impl Ports {
    pub(super) fn read(keys: &mut Keys, own_line: Option<&ServerLine>) -> Result<Self, SettingsError> {
        const PORT: &str = "a port number";
        let in_line = own_line.and_then(|line| line.client.as_ref());
        let host = keys.take("clientPortAddress").map(|entry| entry.value);
        let port = keys.parse("clientPort", PORT)?.or(in_line.map(|endpoint| endpoint.port));
        let host = host.or(in_line.map(|endpoint| endpoint.host.clone()));
        // A port without an address means every interface, as it does to ZooKeeper.
        let plain = port.map(|port| Endpoint::new(host.as_deref().unwrap_or(""), port));
        let secure_host = keys.take("secureClientPortAddress").map(|entry| entry.value).unwrap_or_default();
        let secure = keys.parse("secureClientPort", PORT)?.map(|port| Endpoint::new(&secure_host, port));
        let require_tls = keys.switch("latchd.requireTls")? == Some(true);
        let (client, client_requires_tls, secure) = match (plain, secure) {
            (Some(plain), secure) => (plain, require_tls, secure),
            (None, Some(secure)) => (secure, true, None),
            (None, None) => (Endpoint::new(host.as_deref().unwrap_or("127.0.0.1"), 2181), require_tls, None),
        };
        let metrics_host =
            keys.take("metricsProvider.httpHost").map_or(client.host.clone(), |entry| entry.value);
        let metrics =
            keys.parse("metricsProvider.httpPort", PORT)?.map(|port| Endpoint::new(&metrics_host, port));
        let advertise = match keys.take("latchd.advertise") {
            Some(entry) => match entry.value.parse::<Endpoint>() {
                Ok(endpoint) if !endpoint.is_wildcard() => Some(endpoint),
                _ => return Err(entry.invalid("a HOST:PORT that clients can reach")),
            },
            None => None,
        };
        let own_host = own_line.filter(|line| !line.peer.is_wildcard()).map(|line| line.peer.host.clone());
        Ok(Self { client, client_requires_tls, secure, metrics, advertise, own_host })
    }

    /// Where clients are told to find this member.
    pub fn advertised(&self) -> Endpoint {
        match &self.advertise {
            Some(endpoint) => endpoint.clone(),
            None if self.client.is_wildcard() => {
                Endpoint::new(&self.own_host.clone().unwrap_or_else(host_name), self.client.port)
            }
            None => self.client.clone(),
        }
    }
}
