//! The names that this member answers to, over HTTP and over DNS.

use std::net::IpAddr;

use hickory_server::proto::rr::Name;

use super::error::SettingsError;
use super::keys::Keys;
use super::{AccessSettings, Endpoint};

#[derive(Clone)]
pub(crate) struct DnsSettings {
    pub listen: Endpoint,
    pub domain: Name,
    /// Empty for the members themselves.
    pub name_servers: Vec<NameServerSetting>,
}

#[derive(Clone)]
pub(crate) enum NameServerSetting {
    Address(IpAddr),
    /// It is outside the domain, where there could be no address for it.
    Name(Name),
}

impl DnsSettings {
    pub(super) fn read(keys: &mut Keys, access: &AccessSettings) -> Result<Option<Self>, SettingsError> {
        let text = keys.text("latchd.dnsDomain")?.unwrap_or_else(|| "latchd".into());
        let Some(mut domain) = Name::from_ascii(&text).ok().filter(|name| name.num_labels() > 0) else {
            let setting = "latchd.dnsDomain".into();
            let expected = "a domain, such as services.internal";
            return Err(SettingsError::Invalid { setting, value: text, expected });
        };
        domain.set_fqdn(true);
        let name_servers = read_name_servers(keys, &domain)?;
        let Some(listen) = keys.parse("latchd.dnsListen", "HOST:PORT")? else { return Ok(None) };
        if !access.required_schemes.is_empty() {
            let problem = "DNS has no login, and these settings require every client to authenticate";
            return Err(SettingsError::refused("latchd.dnsListen", problem));
        }
        Ok(Some(Self { listen, domain, name_servers }))
    }
}

fn read_name_servers(keys: &mut Keys, domain: &Name) -> Result<Vec<NameServerSetting>, SettingsError> {
    let Some(entry) = keys.take("latchd.dnsNameServers") else { return Ok(Vec::new()) };
    let parse = |text: &str| {
        if let Ok(ip) = text.parse() {
            return Some(NameServerSetting::Address(ip));
        }
        let mut name = Name::from_ascii(text).ok()?;
        name.set_fqdn(true);
        (name.num_labels() > 0 && !domain.zone_of(&name)).then_some(NameServerSetting::Name(name))
    };
    let parsed = entry.list().map(parse).collect::<Option<_>>();
    parsed.ok_or_else(|| entry.invalid("IP addresses, or host names outside the domain, with no port"))
}

pub(super) fn read_http_hosts(keys: &mut Keys) -> Result<Vec<String>, SettingsError> {
    let Some(entry) = keys.take("latchd.httpHosts") else { return Ok(Vec::new()) };
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
    if !entry.list().all(|name| name == "*" || is_name(name)) {
        return Err(entry.invalid("host names with no port, or * alone"));
    }
    Ok(entry.list().map(str::to_owned).collect())
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
