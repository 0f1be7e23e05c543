//! Settings: zoo.cfg, overridden by `LATCHD_*` variables and flags.

mod access;
mod args;
mod cluster;
mod endpoint;
mod error;
mod keys;
mod leftovers;
mod machine;
mod members;
mod names;
mod ports;
#[cfg(test)]
mod tests;
mod tls;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use access::AccessSettings;
pub use args::{LogFormat, ServeArgs};
use cluster::Cluster;
pub use endpoint::Endpoint;
pub use error::SettingsError;
use keys::Keys;
use latchd_replica::config::MemberId;
use latchd_replica::host::OsHost;
use machine::Machine;
pub(crate) use members::ServerLine;
pub(crate) use names::{DnsSettings, NameServerSetting, host_name};
pub(crate) use ports::Ports;
pub(crate) use tls::{ClientAuth, Store, TlsSettings};

/// Everything that a server needs to start, checked. Not `Debug`: it holds secrets.
#[derive(Clone)]
pub struct Settings {
    /// The server fills in `client_address` and `peer_tls` when it starts.
    pub replica: latchd_replica::config::Config,
    /// What the operator should hear once, such as an unknown key.
    pub warnings: Vec<String>,
    pub(crate) ports: Ports,
    pub(crate) client_tls: Option<TlsSettings>,
    pub(crate) peer_tls: Option<TlsSettings>,
    pub(crate) access: AccessSettings,
    pub(crate) sessions: SessionBounds,
    pub(crate) max_lease: Duration,
    pub(crate) limits: ConnectionLimits,
    pub(crate) zookeeper: ZooKeeperSettings,
    /// Names that HTTP callers may know this member by, beside its own.
    pub(crate) http_hosts: Vec<String>,
    pub(crate) dns: Option<DnsSettings>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SessionBounds {
    pub tick: Duration,
    pub min: Duration,
    pub max: Duration,
}

/// A count of zero means no limit, as in ZooKeeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ConnectionLimits {
    pub per_address: usize,
    pub total: usize,
    pub handshake: Duration,
    pub client_bytes: NonZeroUsize,
    /// On each of the ports for DNS and for metrics.
    pub side_total: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ZooKeeperSettings {
    pub server_lines: BTreeMap<MemberId, ServerLine>,
    pub allowed_words: Vec<String>,
    pub read_only_mode: bool,
    pub reconfig: bool,
}

impl Settings {
    /// Reads the file that `args` name, if any, and lays the flags over it.
    pub fn load(args: &ServeArgs) -> Result<Self, SettingsError> {
        let mut keys = Keys::default();
        if let Some(file) = &args.config {
            keys.read_file(file)?;
        }
        if let Some(file) = keys.text("dynamicConfigFile")? {
            keys.read_file(Path::new(&file))?;
        }
        args.override_keys(&mut keys)?;
        if let Some(entry) = keys.take("dynamicConfigFile") {
            return Err(SettingsError::refused(entry, "only zoo.cfg can name this file; use --members"));
        }

        let machine = Machine::measure();
        let cluster = Cluster::read(&mut keys)?;
        let peer_tls = TlsSettings::for_peers(&mut keys)?;
        let access = AccessSettings::read(&mut keys)?;
        let mut settings = Self {
            http_hosts: names::read_http_hosts(&mut keys)?,
            dns: DnsSettings::read(&mut keys, &access)?,
            ports: Ports::read(&mut keys, cluster.lines.get(&cluster.config.id))?,
            replica: cluster.config,
            warnings: Vec::new(),
            client_tls: TlsSettings::for_clients(&mut keys)?,
            peer_tls,
            access,
            sessions: SessionBounds::read(&mut keys)?,
            max_lease: keys.duration("latchd.maxLease")?.unwrap_or(Duration::from_secs(60)),
            limits: ConnectionLimits::read(&mut keys, machine)?,
            zookeeper: ZooKeeperSettings::read(&mut keys, cluster.lines)?,
        };
        settings.fit_to(machine, &mut keys)?;
        settings.warnings.extend(settings.access.judge(settings.client_tls.as_ref())?);
        for entry in keys.into_rest() {
            settings.warnings.extend(leftovers::judge(&entry)?);
        }
        if settings.replica.cluster_secret.is_none() && settings.peer_tls.is_none() {
            if let Some(address) = cluster.exposed {
                return Err(SettingsError::UnprovenPeers(address.to_string()));
            }
            settings.replica.host = Arc::new(OsHost::trusting_own_user());
        }
        if settings.client_tls.is_none()
            && (settings.ports.client_requires_tls || settings.ports.secure.is_some())
        {
            let problem = "a TLS port needs a certificate: set ssl.keyStore.location, or pass --server-cert";
            return Err(SettingsError::refused("secureClientPort", problem));
        }
        Ok(settings)
    }

    /// A lease is a session too.
    pub fn longest_session_timeout(&self) -> Duration {
        self.sessions.max.max(self.max_lease)
    }
}

impl SessionBounds {
    fn read(keys: &mut Keys) -> Result<Self, SettingsError> {
        let given = keys.duration("tickTime")?;
        let tick = given.unwrap_or(Duration::from_secs(2));
        let min = keys
            .duration("minSessionTimeout")?
            .or(given.map(|tick| tick * 2))
            .unwrap_or(Duration::from_secs(1));
        let max = keys.duration("maxSessionTimeout")?.unwrap_or(tick * 20);
        if min > max {
            let problem = format!("at {min:?} it is above maxSessionTimeout, which is {max:?}");
            return Err(SettingsError::refused("minSessionTimeout", problem));
        }
        Ok(Self { tick, min, max })
    }
}

impl ConnectionLimits {
    fn read(keys: &mut Keys, machine: Machine) -> Result<Self, SettingsError> {
        const COUNT: &str = "a number of connections, or 0 for no limit";
        /// An idle connection takes far less, so those alone never get one dropped.
        const BYTES_PER_CONNECTION: usize = 32 << 10;
        let default_bytes = NonZeroUsize::new(machine.client_bytes() as usize).unwrap_or(NonZeroUsize::MIN);
        let client_bytes = keys.parse("latchd.maxClientBytes", "a number of bytes")?.unwrap_or(default_bytes);
        let default_total = (client_bytes.max(default_bytes).get() / BYTES_PER_CONNECTION)
            .min(65_536)
            .min(machine.connections());
        Ok(Self {
            per_address: keys.parse("maxClientCnxns", COUNT)?.unwrap_or(4096),
            total: keys.parse("maxCnxns", COUNT)?.unwrap_or(default_total),
            handshake: keys.duration("latchd.handshakeTimeout")?.unwrap_or(Duration::from_secs(10)),
            client_bytes,
            side_total: machine.side_connections(),
        })
    }
}

impl Settings {
    fn fit_to(&mut self, machine: Machine, keys: &mut Keys) -> Result<(), SettingsError> {
        let tree_bytes =
            keys.parse("latchd.maxTreeBytes", "a number of bytes")?.unwrap_or(machine.tree_bytes());
        self.replica.tree_bytes_limit = tree_bytes;
        let for_events = &mut self.replica.unsent_event_bytes_limit;
        *for_events = (machine.client_bytes() as usize / 2).min(*for_events);
        if tree_bytes > machine.memory / 2 {
            self.warnings.push(format!(
                "latchd.maxTreeBytes is more than half of the {} bytes that this process may have: it may run out",
                machine.memory
            ));
        }
        let (wanted, possible) = (self.limits.total, machine.connections());
        if wanted > possible {
            self.warnings.push(format!(
                "maxCnxns is {wanted}, and the limit of {} open files leaves room for {possible}: raise it",
                machine.descriptors
            ));
        }
        if wanted == 0 || wanted > possible {
            self.limits.total = possible;
        }
        Ok(())
    }
}

impl ZooKeeperSettings {
    fn read(keys: &mut Keys, server_lines: BTreeMap<MemberId, ServerLine>) -> Result<Self, SettingsError> {
        let read_only_mode = keys.switch("readonlymode.enabled")? == Some(true);
        let mut allowed_words = match keys.take("4lw.commands.whitelist") {
            Some(entry) => entry.list().map(str::to_owned).collect(),
            None => vec!["ruok".to_owned()],
        };
        // As in ZooKeeper: its scripts need the one, and read-only clients the other.
        allowed_words.push("srvr".to_owned());
        allowed_words.extend(read_only_mode.then(|| "isro".to_owned()));
        Ok(Self {
            server_lines,
            allowed_words,
            read_only_mode,
            reconfig: keys.switch("reconfigEnabled")? == Some(true),
        })
    }
}
