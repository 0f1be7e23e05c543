//! The workloads over ZooKeeper's protocol, with the classic lock recipe at its quickest.

use anyhow::{Context, Result, bail, ensure};
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use zookeeper_client::{
    Acls, AddWatchMode, Client, CreateMode, CreateOptions, Error, EventType, PersistentWatcher,
};

use super::session::{Publishing, Reply, SESSION_TIMEOUT, Session, VALUE};
use crate::options::connection::Connection;

const PERSISTENT: CreateOptions = CreateMode::Persistent.with_acls(Acls::anyone_all());
const CLAIM: CreateOptions = CreateMode::EphemeralSequential.with_acls(Acls::anyone_all());

impl Session for Client {
    /// The claim's path.
    type Guard = String;

    async fn open(connection: &Connection, host: &str) -> Result<Self> {
        ensure!(!connection.uses_tls(), "--protocol zookeeper does not support TLS");
        let mut connector = Client::connector().with_session_timeout(SESSION_TIMEOUT).with_fail_eagerly();
        for (user, password) in connection.logins()? {
            connector = connector.with_auth("digest", format!("{user}:{password}").as_bytes());
        }
        connector.connect(host).await.with_context(|| format!("cannot reach a ZooKeeper server at {host}"))
    }

    async fn close(self) -> Result<()> {
        let mut states = self.state_watcher();
        drop(self);
        while !states.peek_state().is_terminated() {
            states.changed().await;
        }
        Ok(())
    }

    async fn create(&self, path: &str, value: &[u8]) -> Result<()> {
        self.mkdir(path, &PERSISTENT).await?;
        self.write(path, value).await
    }

    async fn delete_all(&self, path: &str) -> Result<()> {
        let children = match self.list_children(path).await {
            Err(Error::NoNode) => return Ok(()),
            children => children?,
        };
        let delete = async |child| Box::pin(self.delete_all(&format!("{path}/{child}"))).await;
        try_join_all(children.into_iter().map(delete)).await?;
        Ok(self.delete(path, None).await?)
    }

    fn write(&self, path: &str, value: &[u8]) -> impl Reply<()> {
        self.set_data(path, value, None).map(|stat| Ok(stat.map(drop)?))
    }

    fn read(&self, path: &str) -> impl Reply<usize> {
        self.get_data(path).map(|node| Ok(node?.0.len()))
    }

    async fn acquire(&self, path: &str) -> Result<(String, u64)> {
        // A claim's name is its sequence alone, which keeps the lists short.
        let prefix = format!("{path}/");
        let ((stat, sequence), mut claims) = loop {
            // The list goes right behind the create, which saves a round trip.
            let created = Client::create(self, &prefix, b"", &CLAIM);
            let claims = self.list_children(path);
            match created.await {
                Err(Error::NoNode) => self.mkdir(path, &PERSISTENT).await?,
                created => break (created?, claims.await?),
            }
        };
        let own = sequence.to_string();
        while let Some(predecessor) = claims.iter().filter(|name| **name < own).max() {
            match self.get_and_watch_data(&format!("{prefix}{predecessor}")).await {
                Ok((_, _, watcher)) => drop(watcher.changed().await),
                Err(Error::NoNode) => {}
                Err(error) => return Err(error.into()),
            }
            claims = self.list_children(path).await?;
        }
        Ok((prefix + &own, stat.czxid as u64))
    }

    async fn release(&self, claim: String) -> Result<()> {
        Ok(self.delete(&claim, None).await?)
    }
}

impl Publishing for Client {
    type Updates = PersistentWatcher;

    async fn begin_publishing(&self, path: &str) -> Result<()> {
        Session::create(self, path, &VALUE).await
    }

    async fn end_publishing(&self, path: &str) -> Result<()> {
        self.delete_all(path).await
    }

    async fn publish(&self, path: &str, value: &[u8]) -> Result<()> {
        Ok(self.set_data(path, value, None).await.map(drop)?)
    }

    async fn subscribe(&self, path: &str) -> Result<PersistentWatcher> {
        // Otherwise a follower that lags would report the first value as a change.
        self.sync(path).await?;
        Ok(self.watch(path, AddWatchMode::Persistent).await?)
    }

    async fn next_value(&self, updates: &mut PersistentWatcher) -> Result<Vec<u8>> {
        let event = updates.changed().await;
        if event.event_type != EventType::NodeDataChanged {
            bail!("a subscriber got {} in state {}", event.event_type, event.session_state);
        }
        Ok(self.get_data(&event.path).await?.0)
    }
}
