//! `latchd service`

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use latchd_client::{Client, Error, Instance, Registration, Service};
use serde_json::{Value, json};

use crate::connection::{Access, Connection, NewAcl};
use crate::exit::{self, Exit};
use crate::holding::{self, Held};
use crate::output::Output;
use crate::signals::Signals;

#[derive(Subcommand)]
pub enum Command {
    Register(Register),
    /// Remove an instance
    Deregister {
        name: String,
        /// The instance's id, which is its address unless it was given another
        id: String,
    },
    /// Print the address of each instance, or with no name, the names of all services
    List {
        name: Option<String>,
    },
    /// Print the address of the instance with the least load
    Pick {
        name: String,
        /// Count as load while this runs, with the address in $LATCHD_ADDRESS
        #[arg(last = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Print the addresses on one line, and again at each change
    Watch {
        name: String,
    },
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
            Self::Deregister { name, id } => {
                connection
                    .run(Access::Write, async |client| Ok(client.service(name).deregister(&id).await?))
                    .await?;
                output.done(json!({ "deregistered": id }))
            }
            Self::List { name } => {
                connection.run(Access::Read, async |client| list(client, name, output).await).await
            }
            Self::Pick { name, command } if command.is_empty() => {
                let print = async |client: &Client| {
                    let pick = client.service(name).pick().await?;
                    output.line(&pick.address, to_json(&pick))
                };
                connection.run(Access::Write, print).await
            }
            Self::Pick { name, command } => {
                let pick = async |client: &Client| {
                    let pick = client.service(&name).pick().await?;
                    let environment = vec![("LATCHD_ADDRESS".to_owned(), pick.address.clone())];
                    Ok((pick, environment))
                };
                holding::run(connection, &name, &command, pick).await
            }
            Self::Watch { name } => {
                connection.run(Access::Read, async |client| watch(client.service(name), output).await).await
            }
        }
    }
}

impl Register {
    async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let Self { name, address, id, weight, meta, persistent, acl, command } = self;
        let (id, metadata) = (id.unwrap_or_default(), meta.into_iter().collect());
        let instance = Instance { id, address, weight, metadata, ..Instance::default() };
        let service = |client: &Client| client.service(&name).acl(acl.get());
        let registered = |id: &str| output.line(id, json!({ "id": id }));

        if persistent {
            let register =
                async |client: &Client| registered(&service(client).register_persistent(instance).await?);
            connection.run(Access::Write, register).await
        } else if command.is_empty() {
            let stay = async |client: &Client| {
                let mut signals = Signals::listen()?;
                let registration = signals.interrupt(service(client).register(instance)).await??;
                registered(registration.id())?;
                match signals.interrupt(registration.lost()).await {
                    Ok(why) => {
                        Err(Exit::with(exit::LOST, format!("the registration was lost: {why}")).into())
                    }
                    Err(_stopped) => Ok(()),
                }
            };
            connection.run(Access::Write, stay).await
        } else {
            let register = async |client: &Client| {
                let registration = service(client).register(instance).await?;
                Ok((Serving { registration, allowance: client.valid_for() / 2 }, Vec::new()))
            };
            holding::run(connection, &name, &command, register).await
        }
    }
}

/// An outage must not stop a service, which is registered again afterwards. So its command is bound
/// to `latchd` being awake to do that, rather than to the session.
struct Serving {
    registration: Registration,
    allowance: Duration,
}

impl Held for Serving {
    fn valid_for(&self) -> Duration {
        self.allowance
    }

    async fn lost(&self) -> Error {
        self.registration.lost().await
    }
}

async fn list(client: &Client, name: Option<String>, output: &Output) -> Result<()> {
    let Some(name) = name else {
        let names = client.service_names().await?;
        return output.lines(&names, json!(names));
    };
    let instances = client.service(name).instances().await?;
    output.lines(instances.iter().map(|instance| &instance.address), instances.iter().map(to_json).collect())
}

async fn watch(service: Service, output: &Output) -> Result<()> {
    let mut updates = service.watch().await?;
    loop {
        let instances = updates.next().await?.instances;
        let addresses: Vec<_> = instances.values().map(|instance| instance.address.as_str()).collect();
        output.line(addresses.join(" "), instances.values().map(to_json).collect())?;
    }
}

fn to_json(instance: &Instance) -> Value {
    let Instance { id, address, metadata, weight, load, persistent } = instance;
    json!({
        "id": id, "address": address, "metadata": metadata, "weight": weight, "load": load, "persistent": persistent,
    })
}

fn parse_pair(text: &str) -> Result<(String, String)> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).context("expected KEY=VALUE")
}
