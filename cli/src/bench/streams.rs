//! The registry, the balancer and config subscriptions.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use latchd_client::{Client, Instance, Registration, Roster, Service, Subscription};

use super::grpc::name;
use super::run::{Measured, Run, Task, many};
use super::session::VALUE;

const WATCHERS: usize = 100;

/// A handle on each session, and the instances that they have registered.
async fn service(run: &Run<'_, Client>, sessions: &[Client]) -> Result<(Vec<Service>, Vec<Registration>)> {
    let services: Vec<_> = sessions.iter().map(|client| client.service(name(&run.root))).collect();
    let instances =
        many(run.size_or(100), |index| services[index % services.len()].register(format!("host-{index}:80")))
            .await?;
    Ok((services, instances))
}

pub async fn pick(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.share_sessions(64).await?;
    let (services, _instances) = service(run, &sessions).await?;
    run.repeat(services, |service| async move { Ok(service.pick().await?.release().await?) }).await
}

pub async fn subscribe(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.share_sessions(run.size_or(64)).await?;
    let configs: Vec<_> = sessions.iter().map(|client| client.config(name(&run.root))).collect();
    configs[0].publish(VALUE).await?;
    let measured = run
        .repeat(configs.clone(), |config| async move {
            ensure!(config.subscribe().await?.next().await?.current.is_some(), "a subscriber got no value");
            Ok(())
        })
        .await;
    configs[0].delete().await?;
    measured
}

struct Provider {
    instance: Registration,
    weight: u32,
    watches: Vec<Subscription<Roster<Instance>>>,
}

impl Task for Provider {
    async fn step(&mut self) -> Result<()> {
        self.weight += 1;
        self.instance.update(Instance { weight: self.weight, .."host:80".into() }).await?;
        for watch in &mut self.watches {
            ensure!(watch.next().await?.changed[0].weight == self.weight, "a watcher missed an update");
        }
        Ok(())
    }
}

pub async fn registry_watch(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.open(WATCHERS).await?;
    let (services, mut instances) = service(run, &sessions).await?;
    let mut watches = try_join_all(services.iter().map(Service::watch)).await?;
    try_join_all(watches.iter_mut().map(Subscription::next)).await?;
    run.measure([Provider { instance: instances.swap_remove(0), weight: 1, watches }]).await
}
