//! The flags that say how to reach the cluster.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use latchd_client::{Builder, Client, ConnectOptions};
use latchd_server::AdminToken;
use tokio::net::lookup_host;

use crate::io::exit::note;

const DEFAULT_PORT: u16 = 2181;

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The members to try
    #[arg(
        long,
        global = true,
        env = "LATCHD_SERVER",
        default_value = "127.0.0.1:2181",
        value_name = "HOST:PORT,..."
    )]
    pub server: String,
    /// Do not move to other members that those servers name
    #[arg(long, global = true, env = "LATCHD_ONLY_GIVEN_SERVERS")]
    only_given_servers: bool,
    /// Log in, for digest ACLs and admin calls; may be repeated
    #[arg(long, global = true, env = "LATCHD_AUTH", hide_env_values = true, value_name = "USER:PASSWORD")]
    auth: Vec<String>,
    /// How long holds outlive a silent client
    #[arg(long, global = true, env = "LATCHD_SESSION_TIMEOUT", default_value = "10s", value_name = "TIME")]
    session_timeout: humantime::Duration,
    /// How long to look for a member
    #[arg(long, global = true, env = "LATCHD_CONNECT_TIMEOUT", default_value = "3s", value_name = "TIME")]
    connect_timeout: humantime::Duration,
    /// Use TLS, and trust the authorities in this PEM file
    #[arg(long, global = true, env = "LATCHD_CACERT", value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// The client's certificate, for mutual TLS
    #[arg(long, global = true, env = "LATCHD_CERT", value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The key of --cert, unless that file has it too
    #[arg(long, global = true, env = "LATCHD_KEY", value_name = "FILE")]
    key: Option<PathBuf>,
    /// The name in the members' certificates, if it is not their host
    #[arg(long, global = true, env = "LATCHD_SERVER_NAME", value_name = "NAME")]
    server_name: Option<String>,
}

/// Whether a command needs a session: to hold something, or to have a write apply exactly once.
#[derive(Clone, Copy)]
pub enum Access {
    Read,
    /// A read that goes on while no member can be reached.
    ReadOrOffline,
    Write,
    /// A write that is an admin call.
    Admin,
}

impl Connection {
    pub fn builder(&self) -> Result<Builder> {
        self.builder_for(&self.server)
    }

    pub fn builder_for(&self, servers: &str) -> Result<Builder> {
        Ok(self.options_for(servers)?.builder()?)
    }

    /// Connects with a session.
    pub async fn connect(&self, builder: Builder) -> Result<Client> {
        let client = builder.connect().await?;
        let asked = *self.session_timeout;
        if let Some(granted) =
            client.session_timeout().filter(|granted| granted.as_millis() < asked.as_millis())
        {
            let [granted, asked] = [granted, asked].map(humantime::format_duration);
            note(&format!(
                "the session timeout is {granted}, not {asked}: the server's maxSessionTimeout allows no more"
            ));
        }
        Ok(client)
    }

    /// For admin calls. A member on this machine that has no admin credential names its token file, and if this
    /// user can read that, the calls go to that member under its login.
    pub async fn admin_builder(&self) -> Result<Builder> {
        let builder = self.builder()?;
        let status = builder.clone().cluster()?.status().await?;
        let Some((token, address)) = AdminToken::load(Path::new(&status.admin_token_file)) else {
            return Ok(builder);
        };
        // Any server can name any file, so the file must be about a server that the user named.
        for server in self.server.split(',').map(str::trim) {
            let (host, port) = server
                .rsplit_once(':')
                .and_then(|(host, port)| Some((host, port.parse().ok()?)))
                .unwrap_or((server, DEFAULT_PORT));
            let host = host.trim_matches(['[', ']']);
            let mut found = lookup_host((host, port)).await.into_iter().flatten();
            if port == address.port() && found.any(|at| at.ip().is_loopback() || at.ip().is_unspecified()) {
                let (user, password) = token.login.split_once(':').context("the admin token is damaged")?;
                let mut options = self.options_for(&address.to_string())?;
                if self.uses_tls() {
                    options.server_name.get_or_insert_with(|| host.to_owned());
                }
                return Ok(options.builder()?.only_given_servers().digest(user, password));
            }
        }
        Ok(builder)
    }

    pub fn logins(&self) -> Result<Vec<(String, String)>> {
        let logins = self.auth.iter().map(|login| ConnectOptions::parse_login(login));
        logins.collect::<Option<_>>().context("--auth takes USER:PASSWORD")
    }

    pub fn uses_tls(&self) -> bool {
        self.cacert.is_some()
    }

    /// Connects, does the work, and ends the session, which frees all that it holds.
    pub async fn run(&self, access: Access, work: impl AsyncFnOnce(&Client) -> Result<()>) -> Result<()> {
        let client = match access {
            Access::Read => self.builder()?.without_session().connect().await?,
            Access::ReadOrOffline => self.builder()?.without_session().allow_offline().connect().await?,
            Access::Write => self.connect(self.builder()?).await?,
            Access::Admin => self.connect(self.admin_builder().await?).await?,
        };
        let result = work(&client).await;
        self.close(&client).await;
        result
    }

    /// A session that cannot be closed expires, so a failure here changes no result.
    pub async fn close(&self, client: &Client) {
        let patience = Duration::from(self.connect_timeout);
        drop(tokio::time::timeout(patience, client.close()).await);
    }

    /// The variables have been read already, as the flags' defaults.
    pub fn options_for(&self, servers: &str) -> Result<ConnectOptions> {
        Ok(ConnectOptions {
            servers: Some(servers.to_owned()),
            only_given_servers: Some(self.only_given_servers),
            logins: Some(self.logins()?),
            session_timeout: Some(*self.session_timeout),
            connect_timeout: Some(*self.connect_timeout),
            cacert: self.cacert.clone(),
            cert: self.cert.clone(),
            key: self.key.clone(),
            server_name: self.server_name.clone(),
        })
    }
}
