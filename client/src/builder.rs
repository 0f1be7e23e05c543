//! Sets a client up, and connects it.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use tonic::codegen::http::uri::Authority;
use tonic::metadata::AsciiMetadataValue;

use crate::engine::{Connector, DEFAULT_SESSION_TIMEOUT, Engine, Settings, system_clock};
use crate::{Acl, Client, Cluster, Error, ErrorKind, Result, Tls, Transport};

const DEFAULT_PORT: u16 = 2181;
const MIN_TIMEOUT: Duration = Duration::from_millis(10);
const MAX_TIMEOUT: Duration = Duration::from_millis(u32::MAX as u64);

/// Sets a client up. [`Client::builder`] makes one.
#[derive(Clone)]
#[must_use]
pub struct Builder(Settings);

impl Client {
    /// Connects to one of `servers`, given as `host:port,host:port`, with default settings.
    pub async fn connect(servers: impl AsRef<str>) -> Result<Self> {
        Self::builder(servers).connect().await
    }

    /// Sets a client up for `servers`, given as `host:port,host:port`.
    pub fn builder(servers: impl AsRef<str>) -> Builder {
        Builder::new(servers.as_ref())
    }
}

impl Builder {
    fn new(servers: &str) -> Self {
        Self(Settings {
            seeds: servers
                .split(',')
                .map(str::trim)
                .filter(|seed| !seed.is_empty())
                .map(Into::into)
                .collect(),
            session_timeout: Some(DEFAULT_SESSION_TIMEOUT),
            connect_timeout: Duration::from_secs(5),
            allows_offline: false,
            credentials: Vec::new(),
            tls: None,
            acl: Acl::default(),
            shuffles_seeds: true,
            learns_members: true,
            transport: None,
            connector: |endpoint| Box::pin(async move { endpoint.connect().await }),
            clock: system_clock,
        })
    }

    /// How long holds outlive a silent client: 10 s unless set. The server keeps it within its bounds:
    /// [`Client::session_timeout`] says what it granted, and a shorter one is logged as a warning.
    pub fn session_timeout(mut self, timeout: Duration) -> Self {
        self.0.session_timeout = Some(timeout.clamp(MIN_TIMEOUT, MAX_TIMEOUT));
        self
    }

    /// Opens no session, which saves the cluster two writes. The client then cannot hold anything,
    /// and a write in flight when the connection breaks has an unknown outcome.
    pub fn without_session(mut self) -> Self {
        self.0.session_timeout = None;
        self
    }

    /// How long to look for a member before connecting fails: 5 s unless set. In an outage that
    /// outlasts the session, calls fail after about this long too.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.0.connect_timeout = timeout.min(MAX_TIMEOUT);
        self
    }

    /// Gives a client even if no member serves within the connect timeout. It goes on looking for one, and a
    /// subscriber can start from its [cache file](crate::Config::cache_file) meanwhile.
    pub fn allow_offline(mut self) -> Self {
        self.0.allows_offline = true;
        self
    }

    /// Logs in, for `digest` ACLs and admin calls. Call it again to act as several users at once.
    pub fn digest(mut self, user: &str, password: &str) -> Self {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        let mut credential: AsciiMetadataValue = format!("Basic {encoded}").parse().expect("base64 is ASCII");
        credential.set_sensitive(true);
        self.0.credentials.push(credential);
        self
    }

    /// Connects with TLS.
    pub fn tls(mut self, tls: Tls) -> Self {
        self.0.tls = Some(tls);
        self
    }

    /// The ACL of the nodes that this client and its recipes create: open to all unless set.
    pub fn default_acl(mut self, acl: Acl) -> Self {
        self.0.acl = acl;
        self
    }

    /// Tries the servers in the order given. Otherwise the order is random, which spreads clients.
    pub fn in_order(mut self) -> Self {
        self.0.shuffles_seeds = false;
        self
    }

    /// Uses only the servers given, and not the other members that they name.
    pub fn only_given_servers(mut self) -> Self {
        self.0.learns_members = false;
        self
    }

    /// Reaches members through this, as in a simulation of your own. The admin calls do not use it.
    pub fn transport(mut self, transport: impl Transport) -> Self {
        self.0.transport = Some(Arc::new(transport));
        self
    }

    /// Opens each connection with this rather than with `Endpoint::connect`, for a program that must know
    /// its sockets.
    pub fn connector(mut self, connector: Connector) -> Self {
        self.0.connector = connector;
        self
    }

    /// Counts deadlines on this clock, which gives the time since any fixed moment. It must run on
    /// while the machine is suspended, as the default does.
    pub fn clock(mut self, clock: fn() -> Duration) -> Self {
        self.0.clock = clock;
        self
    }

    /// Connects to a member and opens the session.
    pub async fn connect(self) -> Result<Client> {
        Ok(Client { engine: Engine::start(self.settings()?).await? })
    }

    /// The admin calls alone. They need no session, so the status can be had without a quorum.
    pub fn cluster(self) -> Result<Cluster> {
        Ok(Cluster { settings: self.settings()? })
    }

    /// The servers that were given, each as `host:port`. Fails if one is malformed, or there is none.
    pub fn servers(&self) -> Result<Vec<String>> {
        Ok(self.clone().settings()?.seeds.clone())
    }

    pub(crate) fn settings(mut self) -> Result<Arc<Settings>> {
        if self.0.seeds.is_empty() {
            return Err(Error::rejected(
                ErrorKind::BadArgument,
                "no server is named: give host:port,host:port",
            ));
        }
        self.0.seeds = self.0.seeds.iter().map(|seed| with_port(seed)).collect::<Result<_>>()?;
        Ok(Arc::new(self.0))
    }
}

fn with_port(seed: &str) -> Result<String> {
    match seed.parse::<Authority>() {
        Ok(address) if address.host() == seed => Ok(format!("{seed}:{DEFAULT_PORT}")),
        Ok(address) if address.port().is_some() && !address.host().is_empty() && !seed.contains('@') => {
            Ok(seed.to_owned())
        }
        _ => Err(Error::rejected(ErrorKind::BadArgument, format!("the server {seed:?} is not host:port"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_are_host_and_port() {
        let settings = Builder::new("a, b:1 ,[::1],[::1]:2,").settings().unwrap();
        assert_eq!(settings.seeds, ["a:2181", "b:1", "[::1]:2181", "[::1]:2"]);
        for bad in ["", "a:b", "a:99999", ":1", "http://a:1", "a:1/chroot", "u@a:1", "::1"] {
            assert_eq!(
                Builder::new(bad).settings().err().map(|e| e.kind()),
                Some(ErrorKind::BadArgument),
                "{bad}"
            );
        }
    }
}
