//! The workloads over gRPC: the Rust client as any program would use it.

use anyhow::{Context, Result};
use futures_util::FutureExt;
use latchd_client::{Client, ConfigUpdate, ErrorKind, LockGuard, Subscription};

use super::session::{Publishing, Reply, SESSION_TIMEOUT, Session, VALUE};
use crate::options::connection::Connection;

impl Session for Client {
    type Guard = LockGuard;

    async fn open(connection: &Connection, host: &str) -> Result<Self> {
        Ok(connection
            .builder_for(host)?
            .only_given_servers()
            .session_timeout(SESSION_TIMEOUT)
            .connect()
            .await?)
    }

    async fn close(self) -> Result<()> {
        Ok(Client::close(&self).await?)
    }

    async fn create(&self, path: &str, value: &[u8]) -> Result<()> {
        Ok(Client::create(self, path, value).parents().await.map(drop)?)
    }

    async fn delete_all(&self, path: &str) -> Result<()> {
        match self.delete_in_parts(path).await {
            Err(error) if error.kind() != ErrorKind::NoNode => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn write(&self, path: &str, value: &[u8]) -> impl Reply<()> {
        self.set(path, value).send().map(|stat| Ok(stat.map(drop)?))
    }

    fn read(&self, path: &str) -> impl Reply<usize> {
        self.get(path).send().map(|node| Ok(node?.bytes().len()))
    }

    async fn acquire(&self, path: &str) -> Result<(LockGuard, u64)> {
        let guard = self.lock(path).acquire().await?;
        let token = guard.token();
        Ok((guard, token))
    }

    async fn release(&self, guard: LockGuard) -> Result<()> {
        Ok(guard.release().await?)
    }
}

impl Publishing for Client {
    type Updates = Subscription<ConfigUpdate>;

    async fn begin_publishing(&self, path: &str) -> Result<()> {
        self.publish(path, &VALUE).await
    }

    async fn end_publishing(&self, path: &str) -> Result<()> {
        Ok(self.config(name(path)).delete().await?)
    }

    async fn publish(&self, path: &str, value: &[u8]) -> Result<()> {
        Ok(self.config(name(path)).publish(value).await.map(drop)?)
    }

    async fn subscribe(&self, path: &str) -> Result<Self::Updates> {
        let mut updates = self.config(name(path)).subscribe().await?;
        updates.next().await?;
        Ok(updates)
    }

    async fn next_value(&self, updates: &mut Self::Updates) -> Result<Vec<u8>> {
        Ok(updates.next().await?.current.context("the value was deleted")?.value)
    }
}

pub fn name(path: &str) -> &str {
    path.trim_start_matches('/')
}
