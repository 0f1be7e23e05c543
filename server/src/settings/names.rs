//! The names that this member answers to, over HTTP and over DNS.

use hickory_server::proto::rr::Name;

use super::error::SettingsError;
use super::keys::Keys;
use super::{AccessSettings, Endpoint};

#[derive(Clone)]
pub(crate) struct DnsSettings {
    pub listen: Endpoint,
    pub domain: Name,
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
        let Some(listen) = keys.parse("latchd.dnsListen", "HOST:PORT")? else { return Ok(None) };
        if !access.required_schemes.is_empty() {
            let problem = "DNS has no login, and these settings require every client to authenticate";
            return Err(SettingsError::refused("latchd.dnsListen", problem));
        }
        Ok(Some(Self { listen, domain }))
    }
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
