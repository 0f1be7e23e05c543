//! `latchd service register`

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, value_parser};
use latchd_client::{Check, Client, Error, Instance, Registration};
use serde_json::json;

use super::probe::Probe;
use crate::io::exit;
use crate::io::output::Output;
use crate::options::connection::{Access, Connection};
use crate::options::flags::{NewAcl, parse_pair};
use crate::process::present::{self, Presence};

/// A cluster that is down must not keep a service from stopping.
const DRAIN_PATIENCE: Duration = Duration::from_secs(5);

/// Register an instance while a command runs, or until stopped
#[derive(Args)]
pub struct Register {
    name: String,
    #[arg(value_name = "HOST:PORT")]
    address: String,
    /// Unique within the service [default: the address]
    #[arg(long)]
    id: Option<String>,
    /// Its share of the load
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    weight: u32,
    /// Metadata; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    meta: Vec<(String, String)>,
    /// The zone that it is in
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    zone: Option<String>,
    /// Exit at once, and leave the instance until it is deregistered
    #[arg(long, conflicts_with_all = ["command", "check"])]
    persistent: bool,
    /// On SIGTERM, how long callers have to hear of the drain before the command is stopped
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = humantime::parse_duration)]
    drain_time: Duration,
    #[command(flatten)]
    acl: NewAcl,
    #[command(flatten)]
    health: Health,
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Args)]
struct Health {
    /// Give it traffic only while this passes: http(s)://HOST:PORT/PATH, tcp://HOST:PORT,
    /// grpc(s)://HOST:PORT/SERVICE or cmd:COMMAND
    #[arg(long)]
    check: Option<Probe>,
    /// How often the check runs [default: 1s]
    #[arg(long, value_name = "TIME", requires = "check", value_parser = parse_time)]
    check_interval: Option<Duration>,
    /// A check that takes longer has failed [default: 1s]
    #[arg(long, value_name = "TIME", requires = "check", value_parser = parse_time)]
    check_timeout: Option<Duration>,
    /// So many failures in a row make it unhealthy [default: 3]
    #[arg(long, value_name = "N", requires = "check", value_parser = value_parser!(u32).range(1..))]
    check_failures: Option<u32>,
    /// So many passes in a row make it healthy [default: 1]
    #[arg(long, value_name = "N", requires = "check", value_parser = value_parser!(u32).range(1..))]
    check_passes: Option<u32>,
    /// For a check with TLS, trust the authorities in this PEM file rather than the system's
    #[arg(long, value_name = "FILE", requires = "check")]
    check_cacert: Option<PathBuf>,
    /// The name that the checked certificate must have [default: the URL's host]
    #[arg(long, value_name = "NAME", requires = "check")]
    check_server_name: Option<String>,
}

fn parse_time(text: &str) -> Result<Duration> {
    let time = humantime::parse_duration(text)?;
    ensure!(!time.is_zero(), "it must be more than 0");
    Ok(time)
}

impl Health {
    fn check(self) -> Result<Option<Check>> {
        let Some(probe) = self.check else { return Ok(None) };
        ensure!(
            probe.uses_tls() || (self.check_cacert.is_none() && self.check_server_name.is_none()),
            "--check-cacert and --check-server-name are for https:// and grpcs://"
        );
        let connector = probe.connector(self.check_cacert.as_deref(), self.check_server_name)?;
        let check = Check::new(move || probe.clone().run(connector.clone()));
        let check = self.check_interval.into_iter().fold(check, Check::interval);
        let check = self.check_timeout.into_iter().fold(check, Check::timeout);
        let check = self.check_failures.into_iter().fold(check, Check::failures);
        Ok(Some(self.check_passes.into_iter().fold(check, Check::passes)))
    }
}

impl Register {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let Self { name, address, id, weight, meta, zone, persistent, drain_time, acl, health, command } =
            self;
        let check = health.check()?;
        let id = id.unwrap_or_default();
        let instance =
            Instance { id, address, weight, metadata: meta.into_iter().collect(), ..Instance::default() };
        let is_other_zone = zone.as_ref().zip(instance.metadata.get("zone")).is_some_and(|(a, b)| a != b);
        ensure!(!is_other_zone, "--zone and --meta zone= name different zones");
        let service = |client: &Client| client.service(&name).acl(acl.get()).zone(zone.unwrap_or_default());

        if persistent {
            let register = async |client: &Client| {
                let id = service(client).register_persistent(instance).await?;
                output.line(&id, json!({ "id": id }))
            };
            return connection.run(Access::Write, register).await;
        }
        let register = async |client: &Client| {
            let registration = match check {
                Some(check) => service(client).register_checked(instance, check).await?,
                None => service(client).register(instance).await?,
            };
            let id = registration.id().to_owned();
            Ok((Provider { registration, drain_time }, id))
        };
        present::stay(connection, output, &command, register).await
    }
}

struct Provider {
    registration: Registration,
    drain_time: Duration,
}

impl Presence for Provider {
    async fn lost(&self) -> Error {
        self.registration.lost().await
    }

    async fn prepare_to_stop(&self) {
        match tokio::time::timeout(DRAIN_PATIENCE, self.registration.drain()).await {
            Ok(Ok(())) => tokio::time::sleep(self.drain_time).await,
            Ok(Err(error)) => exit::note(&format!("stopping with no drain: {error}")),
            Err(_) => exit::note("stopping, though no member has confirmed the drain"),
        }
    }
}
