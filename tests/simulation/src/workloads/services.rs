//! The registry and a group list every place that is held, and the balancer counts every pick that is.

use latchd_client::{Client, HoldState, Instance, Result};
use latchd_core::{Caller, Path};

use super::holds::{Holding, holders};
use super::{PATIENT_CLIENT, persist, rounds, unique};
use crate::history;
use crate::world::{check, here, millis, sleep};

pub const POOL: [&str; 2] = ["a:1", "b:1"];

/// A client that restarts takes the same id again, while its old session may linger.
pub async fn register(client: Client) {
    let service = client.service("fleet");
    rounds(|| async {
        let instance = Instance { id: here().to_string(), ..format!("{}:1", unique()).into() };
        let registration = service.register(instance.clone()).await?;
        let is_listed =
            || async { Ok(service.instances().await?.iter().any(|one| one.address == instance.address)) };
        stays_listed(&client, || registration.state(), is_listed).await?;
        registration.release().await
    })
    .await;
}

pub async fn join(client: Client) {
    let group = client.group("/group");
    rounds(|| async {
        let status = unique().into_bytes();
        let membership = group.join(here().to_string(), status.clone()).await?;
        let is_listed = || async { Ok(group.members().await?.iter().any(|one| one.status == status)) };
        stays_listed(&client, || membership.state(), is_listed).await?;
        membership.leave().await
    })
    .await;
}

async fn stays_listed<F: Future<Output = Result<bool>>>(
    client: &Client,
    state: impl Fn() -> HoldState,
    is_listed: impl Fn() -> F,
) -> Result<()> {
    let holding_session = || client.session_id().filter(|_| state() == HoldState::Held);
    for _ in 0..2 {
        sleep(millis(0..700)).await;
        let (before, is_listed) = (holding_session(), is_listed().await?);
        // It hears of a loss through a task of its own.
        sleep(millis(0..1)).await;
        check!(
            "held means listed",
            is_listed || before.is_none() || before != holding_session(),
            "it is missing"
        );
    }
    Ok(())
}

pub async fn pick(client: Client) {
    let service = client.service("pool");
    // By one client, once: an instance that is replaced starts again with no load.
    for address in POOL.into_iter().filter(|_| here() == PATIENT_CLIENT) {
        persist(|| service.register_persistent(address)).await;
    }
    rounds(|| async {
        let pick = service.pick().await?;
        let address = POOL[usize::from(pick.address == POOL[1])];
        let holding = Holding::new(&client, &[address], pick);
        let (held, load) = (holders(address).len() as u32, load_of(address));
        check!("picks are counted", load >= held, "{address} has {held} picks and a load of {load}");
        holding.work().await;
        holding.let_go().await
    })
    .await;
}

pub fn load_of(instance: &str) -> u32 {
    history::read(|history| {
        let pool = Path::parse("/services/pool").expect("it is a path");
        history
            .state
            .view(&Caller::SERVER)
            .read(&pool)
            .ok()
            .and_then(|pool| pool.instance(instance))
            .map_or(0, |(_, load)| load.load)
    })
}
