//! `latchd service`

mod probe;
mod register;

use std::ffi::OsString;

use anyhow::Result;
use clap::{Args, Subcommand};
use latchd_client::{Client, Instance, Service};
use serde_json::{Value, json};

use self::register::Register;
use super::xds_bootstrap::XdsBootstrap;
use crate::io::output::Output;
use crate::options::connection::{Access, Connection};
use crate::options::flags::parse_pair;
use crate::process::holding::{self, Holding};

#[derive(Subcommand)]
pub enum Command {
    Register(Box<Register>),
    /// Remove an instance
    Deregister {
        name: String,
        /// The instance's id, which is its address unless it was given another
        id: String,
    },
    /// Stop new work for an instance, also if it registers again
    Drain {
        name: String,
        id: String,
        /// Give it work again
        #[arg(long)]
        undo: bool,
    },
    /// Tell the balancer of load that an instance has beside its picks
    ReportLoad {
        name: String,
        id: String,
        load: u32,
    },
    /// Print the address of each healthy instance that does not drain, or with no name, the names of all
    /// services
    List {
        name: Option<String>,
        #[command(flatten)]
        matching: Matching,
        /// Print a table of all instances, with the reason for each that is unhealthy
        #[arg(long, requires = "name")]
        all: bool,
    },
    /// Print the address of the instance with the least load
    Pick {
        name: String,
        #[command(flatten)]
        matching: Matching,
        /// Count as load while this runs, with the address in $LATCHD_ADDRESS
        #[arg(last = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Print the addresses on one line, and again at each change
    Watch {
        name: String,
        #[command(flatten)]
        matching: Matching,
    },
    XdsBootstrap(XdsBootstrap),
}

impl Command {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        match self {
            Self::Register(register) => register.run(connection, output).await,
            Self::XdsBootstrap(bootstrap) => bootstrap.run(connection, output),
            Self::Deregister { name, id } => {
                connection
                    .run(Access::Write, async |client| Ok(client.service(name).deregister(&id).await?))
                    .await?;
                output.done(json!({ "deregistered": id }))
            }
            Self::Drain { name, id, undo } => {
                let drain = async |client: &Client| {
                    let service = client.service(name);
                    Ok(if undo { service.undrain(&id).await } else { service.drain(&id).await }?)
                };
                connection.run(Access::Write, drain).await?;
                output.done(json!({ "id": id, "draining": !undo }))
            }
            Self::ReportLoad { name, id, load } => {
                connection
                    .run(Access::Write, async |client| {
                        Ok(client.service(name).report_load(&id, load).await?)
                    })
                    .await?;
                output.done(json!({ "id": id, "load": load }))
            }
            Self::List { name: Some(name), matching, all: true } => {
                connection
                    .run(Access::Read, async |client| list_all(matching.of(client, &name), output).await)
                    .await
            }
            Self::List { name, matching, .. } => {
                connection.run(Access::Read, async |client| list(client, name, &matching, output).await).await
            }
            Self::Pick { name, matching, command } if command.is_empty() => {
                let print = async |client: &Client| {
                    let pick = matching.of(client, &name).pick().await?;
                    output.line(&pick.address, to_json(&pick))
                };
                connection.run(Access::Write, print).await
            }
            Self::Pick { name, matching, command } => {
                let pick = async |client: &Client| {
                    let pick = matching.of(client, &name).pick().await?;
                    let environment = vec![("LATCHD_ADDRESS".to_owned(), pick.address.clone())];
                    Ok((Holding(pick, ()), environment))
                };
                holding::run(connection, &name, &command, pick).await
            }
            Self::Watch { name, matching } => {
                connection
                    .run(Access::Read, async |client| watch(matching.of(client, &name), output).await)
                    .await
            }
        }
    }
}

/// Narrows a service to some of its instances.
#[derive(Args)]
pub struct Matching {
    /// Only instances with this metadata; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    meta: Vec<(String, String)>,
    /// Only this zone's instances, while one of them is healthy and does not drain
    #[arg(long)]
    zone: Option<String>,
}

impl Matching {
    fn of(&self, client: &Client, name: &str) -> Service {
        let service = client.service(name).zone(self.zone.clone().unwrap_or_default());
        self.meta.iter().fold(service, |service, (key, value)| service.matching(key, value))
    }
}

async fn list(client: &Client, name: Option<String>, matching: &Matching, output: &Output) -> Result<()> {
    let Some(name) = name else {
        let names = client.service_names().await?;
        return output.lines(&names, json!(names));
    };
    let instances = matching.of(client, &name).instances().await?;
    output.lines(in_service(&instances), instances.iter().map(to_json).collect())
}

async fn list_all(service: Service, output: &Output) -> Result<()> {
    let instances = service.include_unhealthy().instances().await?;
    let row = |instance: &Instance| {
        let Instance { id, address, metadata, weight, load, draining, unhealthy, .. } = instance.clone();
        let health = if unhealthy.is_empty() { "healthy" } else { "unhealthy" };
        let state = if draining { format!("{health}, draining") } else { health.into() };
        let zone = metadata.get("zone").cloned().unwrap_or_default();
        vec![id, address, zone, weight.to_string(), load.to_string(), state, unhealthy]
    };
    let header = ["ID", "ADDRESS", "ZONE", "WEIGHT", "LOAD", "STATE", "REASON"];
    output.table(&header, instances.iter().map(row), instances.iter().map(to_json).collect())
}

async fn watch(service: Service, output: &Output) -> Result<()> {
    let mut updates = service.watch().await?;
    loop {
        let instances = updates.next().await?.all;
        output.line(in_service(instances.values()).join(" "), instances.values().map(to_json).collect())?;
    }
}

/// What a script should send work to. JSON has the others too.
fn in_service<'a>(instances: impl IntoIterator<Item = &'a Instance>) -> Vec<&'a str> {
    instances
        .into_iter()
        .filter(|instance| !instance.draining)
        .map(|instance| instance.address.as_str())
        .collect()
}

fn to_json(instance: &Instance) -> Value {
    let Instance { id, address, metadata, weight, load, persistent, draining, unhealthy } = instance;
    json!({
        "id": id, "address": address, "metadata": metadata, "weight": weight, "load": load, "persistent": persistent,
        "draining": draining, "unhealthy": Some(unhealthy).filter(|reason| !reason.is_empty()),
    })
}
