//! `latchd service`

use std::ffi::OsString;

use anyhow::Result;
use clap::{Args, Subcommand};
use latchd_client::{Client, Instance, Service};
use serde_json::{Value, json};

use super::xds_bootstrap::XdsBootstrap;
use crate::io::output::Output;
use crate::options::connection::{Access, Connection};
use crate::options::flags::{NewAcl, parse_pair};
use crate::process::holding::{self, Holding};
use crate::process::present;

#[derive(Subcommand)]
pub enum Command {
    Register(Register),
    /// Remove an instance
    Deregister {
        name: String,
        /// The instance's id, which is its address unless it was given another
        id: String,
    },
    /// Stop new work for an instance, which stays registered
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
    /// Print the address of each instance that does not drain, or with no name, the names of all services
    List {
        name: Option<String>,
        #[command(flatten)]
        matching: Matching,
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
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    weight: u32,
    /// Metadata; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    meta: Vec<(String, String)>,
    /// Exit at once, and leave the instance until it is deregistered
    #[arg(long, conflicts_with = "command")]
    persistent: bool,
    #[command(flatten)]
    acl: NewAcl,
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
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
            Self::List { name, matching } => {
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

impl Register {
    async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let Self { name, address, id, weight, meta, persistent, acl, command } = self;
        let id = id.unwrap_or_default();
        let metadata = meta.into_iter().collect();
        let instance = Instance { id, address, weight, metadata, ..Instance::default() };
        let service = |client: &Client| client.service(&name).acl(acl.get());
        let registered = |id: &str| output.line(id, json!({ "id": id }));

        if persistent {
            let register =
                async |client: &Client| registered(&service(client).register_persistent(instance).await?);
            connection.run(Access::Write, register).await
        } else {
            let register = async |client: &Client| {
                let registration = service(client).register(instance).await?;
                let id = registration.id().to_owned();
                Ok((registration, id))
            };
            present::stay(connection, output, &command, register).await
        }
    }
}

/// Narrows a service to some of its instances.
#[derive(Args)]
pub struct Matching {
    /// Only instances with this metadata; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    meta: Vec<(String, String)>,
}

impl Matching {
    fn of(&self, client: &Client, name: &str) -> Service {
        self.meta.iter().fold(client.service(name), |service, (key, value)| service.matching(key, value))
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
    let Instance { id, address, metadata, weight, load, persistent, draining } = instance;
    json!({
        "id": id, "address": address, "metadata": metadata, "weight": weight, "load": load, "persistent": persistent,
        "draining": draining,
    })
}
