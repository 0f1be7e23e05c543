//! A config never has a value that breaks its schema, and a wait for a revision is complete only if each
//! subscriber that stayed connected has applied it.

use std::collections::BTreeSet;
use std::time::Duration;

use latchd_client::{Client, ErrorKind};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::{persist, rounds, unique};
use crate::world::{check, one_in};

/// Far less than the time for which a subscriber counts as live once it is cut off.
const WAIT: Duration = Duration::from_millis(300);

pub async fn work(client: Client) {
    tokio::select! {
        () = roll_out(&client) => {}
        () = race_schemas(&client) => {}
    }
}

/// The publisher is a subscriber too, on the connection that its wait goes by.
async fn roll_out(client: &Client) {
    let config = client.config(format!("rollout/{}", unique()));
    let mut subscription = persist(|| config.subscribe()).await;
    let applied = Mutex::new(BTreeSet::new());
    let applying = async {
        while let Ok(update) = subscription.next().await {
            let Some(current) = &update.current else { continue };
            sleep(Duration::from_millis(if one_in(4) { 400 } else { 20 })).await;
            if one_in(4) {
                update.reject("it is unlucky");
            } else {
                applied.lock().insert(current.revision);
                update.acknowledge();
            }
        }
    };
    let publishing = rounds(|| async {
        let revision = config.publish(unique()).await?;
        let rollout = config.wait_applied(revision, WAIT).await?;
        let is_true = !rollout.complete || applied.lock().contains(&revision);
        check!("config rollouts", is_true, "revision {revision} is not applied, and yet {rollout:?}");
        let count = rollout.applied + rollout.remaining;
        check!("config rollouts", count <= 1, "one subscriber is counted {count} times");
        Ok(())
    });
    tokio::select! {
        () = applying => {}
        () = publishing => {}
    }
}

/// All clients declare and remove one config's schema while they write good and bad values to it.
async fn race_schemas(client: &Client) {
    let config = client.config("typed");
    rounds(|| async {
        let value = if one_in(2) { format!("{:?}", unique()) } else { format!("{{{}", unique()) };
        let written = match () {
            () if one_in(4) => config.set_schema("json", "").await,
            () if one_in(4) => config.set_schema("", "").await,
            () if one_in(2) => client.set("/config/typed", value).await.map(drop),
            () => config.publish(value).await.map(drop),
        };
        if let Err(error) = written
            && !matches!(error.kind(), ErrorKind::BadValue | ErrorKind::SchemaRace | ErrorKind::NoNode)
        {
            return Err(error);
        }
        // If the value is the same before and after, it is the one that the schema was read with.
        let Ok(before) = config.get().await else { return Ok(()) };
        let has_schema = config.schema().await?.is_some();
        if has_schema && config.get().await? == before {
            let revision = before.revision;
            check!("config schemas", !before.value.starts_with(b"{"), "revision {revision} is not JSON");
        }
        Ok(())
    })
    .await;
}
