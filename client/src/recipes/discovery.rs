//! A service's instances kept at hand, and a tonic channel over them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::channel::Change;
use tonic::transport::{Channel, Endpoint};

use crate::{Instance, Result, Service};

/// Changes that wait for a channel's next request.
const CHANGES_QUEUED: usize = 1 << 16;

type Instances = Arc<BTreeMap<String, Instance>>;

/// A service's instances, kept up to date in the background. Through an outage it has the last good list.
#[derive(Clone, Debug)]
pub struct ServiceCache {
    latest: watch::Receiver<Instances>,
    _follower: Arc<AbortOnDropHandle<()>>,
}

impl Service {
    /// Returns once the cache has the present instances.
    pub async fn cache(&self) -> Result<ServiceCache> {
        let mut updates = self.watch().await?;
        let (publisher, latest) = watch::channel(updates.next().await?.all);
        let follower = self.client.engine.spawn(async move {
            let error = loop {
                match updates.next().await {
                    Ok(roster) => drop(publisher.send(roster.all)),
                    Err(error) => break error,
                }
            };
            tracing::warn!(%error, "a service's list is no longer kept up to date");
        });
        Ok(ServiceCache { latest, _follower: Arc::new(follower) })
    }

    /// A tonic channel that spreads calls over the healthy instances that do not drain, in plain HTTP/2.
    /// While there are none, calls wait.
    pub async fn channel(&self) -> Result<Channel> {
        self.channel_with(|address| Endpoint::from_shared(format!("http://{address}"))).await
    }

    /// The same, with TLS or other settings: `endpoint` is given each `host:port`.
    pub async fn channel_with(
        &self,
        endpoint: impl Fn(&str) -> Result<Endpoint, tonic::transport::Error> + Send + 'static,
    ) -> Result<Channel> {
        let mut cache = self.cache().await?;
        let (channel, changes) = Channel::balance_channel(CHANGES_QUEUED);
        tokio::spawn(async move {
            let mut known = BTreeSet::new();
            loop {
                let instances = cache.instances();
                let serving =
                    instances.values().filter(|instance| !instance.draining && instance.unhealthy.is_empty());
                let wanted: BTreeSet<_> = serving.map(|instance| instance.address.clone()).collect();
                let added = wanted.difference(&known).filter_map(|address| {
                    let endpoint = endpoint(address)
                        .inspect_err(|error| tracing::warn!(%error, address, "passing over an instance"));
                    Some(Change::Insert(address.clone(), endpoint.ok()?))
                });
                for change in
                    added.chain(known.difference(&wanted).cloned().map(Change::Remove)).collect::<Vec<_>>()
                {
                    drop(changes.send(change).await);
                }
                known = wanted;
                tokio::select! {
                    () = changes.closed() => return,
                    () = cache.changed() => {}
                }
            }
        });
        Ok(channel)
    }
}

impl ServiceCache {
    /// By id. It never waits.
    pub fn instances(&self) -> Instances {
        self.latest.borrow().clone()
    }

    /// Resolves when the instances have changed since it last did.
    pub async fn changed(&mut self) {
        if self.latest.changed().await.is_err() {
            std::future::pending().await
        }
    }
}
