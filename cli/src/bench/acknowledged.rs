//! From a publish to the last subscriber's acknowledgement, as `config publish --wait` sees it.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use latchd_client::{Client, Config};
use tokio::task::JoinSet;

use super::grpc::name;
use super::run::{Measured, Run, Task};
use super::session::VALUE;

/// More subscribers than this share sessions.
const SESSIONS: usize = 500;
const PATIENCE: Duration = Duration::from_secs(60);

struct Publisher {
    config: Config,
    subscribers: usize,
}

impl Task for Publisher {
    async fn step(&mut self) -> Result<()> {
        let revision = self.config.publish(VALUE).await?;
        let rollout = self.config.wait_applied(revision, PATIENCE).await?;
        let applied = rollout.applied as usize;
        ensure!(rollout.complete && applied == self.subscribers, "only {applied} subscribers acknowledged");
        Ok(())
    }
}

pub async fn measure(run: &mut Run<'_, Client>) -> Result<Measured> {
    let count = run.size_or(100);
    let sessions = run.open(1 + count.min(SESSIONS)).await?;
    let configs: Vec<_> = sessions.iter().map(|session| session.config(name(&run.root))).collect();
    let config = configs[0].clone();
    config.publish(VALUE).await?;

    let mut subscribers = JoinSet::new();
    for mut updates in try_join_all(configs[1..].iter().cycle().take(count).map(Config::subscribe)).await? {
        subscribers.spawn(async move {
            while let Ok(update) = updates.next().await {
                update.acknowledge();
            }
        });
    }
    let measured = run.measure([Publisher { config: config.clone(), subscribers: count }]).await;
    subscribers.shutdown().await;
    config.delete().await?;
    measured
}
