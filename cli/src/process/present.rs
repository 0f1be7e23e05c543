//! Staying registered, or in a group: while a command runs, or until stopped.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use latchd_client::{Client, Error, Membership};
use serde_json::json;

use crate::io::exit::{self, Exit};
use crate::io::output::Output;
use crate::options::connection::{Access, Connection};
use crate::process::holding::{self, Held};
use crate::process::signals::Signals;

/// Something that the client takes again after an expiry.
pub trait Presence {
    async fn lost(&self) -> Error;

    /// As in [`Held`].
    async fn prepare_to_stop(&self) {}
}

impl Presence for Membership {
    async fn lost(&self) -> Error {
        self.lost().await
    }
}

/// `appear` gives the id too, which is printed when there is no command.
pub async fn stay<P: Presence>(
    connection: &Connection,
    output: &Output,
    command: &[OsString],
    appear: impl AsyncFnOnce(&Client) -> Result<(P, String), Error>,
) -> Result<()> {
    if !command.is_empty() {
        let serve = async |client: &Client| {
            let (presence, _) = appear(client).await?;
            Ok((Serving { presence, allowance: client.valid_for() / 2 }, Vec::new()))
        };
        return holding::run(connection, "its place", command, serve).await;
    }
    let until_stopped = async |client: &Client| {
        let mut signals = Signals::listen()?;
        let (presence, id) = signals.interrupt(appear(client)).await??;
        output.line(&id, json!({ "id": id }))?;
        match signals.interrupt(presence.lost()).await {
            Ok(why) => Err(Exit::with(exit::LOST, format!("the registration was lost: {why}")).into()),
            Err(_stopped) => Ok(()),
        }
    };
    connection.run(Access::Write, until_stopped).await
}

/// An outage must not stop a service, which is registered again afterwards. So its command is bound
/// to `latchd` being awake to do that, rather than to the session.
struct Serving<P> {
    presence: P,
    allowance: Duration,
}

impl<P: Presence> Held for Serving<P> {
    fn valid_for(&self) -> Duration {
        self.allowance
    }

    async fn lost(&self) -> Error {
        self.presence.lost().await
    }

    async fn prepare_to_stop(&self) {
        self.presence.prepare_to_stop().await;
    }
}
