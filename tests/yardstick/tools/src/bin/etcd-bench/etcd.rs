//! A session on etcd: one connection, the server's own lock service, and linearizable reads.

use std::sync::Arc;

use anyhow::{Context, Result};
use etcd_client::{Client, DeleteOptions, LockOptions};
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use parking_lot::Mutex;

use crate::options::connection::Connection;
use crate::session::{Reply, Session};

/// Longer than any run, which spares etcd the heartbeats.
const LEASE_SECONDS: i64 = 3600;

#[derive(Clone)]
pub struct Etcd {
    client: Client,
    /// etcd takes two claims under one lease for the same holder, so each claim borrows a lease. They are all
    /// granted by the tasks' first steps.
    idle_leases: Arc<Mutex<Vec<i64>>>,
}

pub struct Held {
    key: Vec<u8>,
    lease: i64,
}

/// The library's futures send nothing until they are polled.
fn at_once<T: Send + 'static>(request: impl Reply<T> + 'static) -> impl Reply<T> {
    tokio::spawn(request).map(|ended| ended?)
}

impl Session for Etcd {
    type Guard = Held;

    async fn open(_: &Connection, host: &str) -> Result<Self> {
        Ok(Self { client: Client::connect([host], None).await?, idle_leases: Arc::default() })
    }

    async fn close(self) -> Result<()> {
        let leases = std::mem::take(&mut *self.idle_leases.lock());
        let revoke = async |lease| self.client.lease_client().revoke(lease).await;
        Ok(try_join_all(leases.into_iter().map(revoke)).await.map(drop)?)
    }

    async fn create(&self, path: &str, value: &[u8]) -> Result<()> {
        self.write(path, value).await
    }

    async fn delete_all(&self, path: &str) -> Result<()> {
        Ok(self.client.kv_client().delete(path, Some(DeleteOptions::new().with_prefix())).await.map(drop)?)
    }

    fn write(&self, path: &str, value: &[u8]) -> impl Reply<()> {
        let (mut keys, path, value) = (self.client.kv_client(), path.to_owned(), value.to_vec());
        at_once(async move { Ok(keys.put(path, value, None).await.map(drop)?) })
    }

    fn read(&self, path: &str) -> impl Reply<usize> {
        let (mut keys, path) = (self.client.kv_client(), path.to_owned());
        at_once(
            async move { Ok(keys.get(path, None).await?.kvs().first().context("no such key")?.value().len()) },
        )
    }

    async fn acquire(&self, path: &str) -> Result<(Held, u64)> {
        let idle = self.idle_leases.lock().pop();
        let lease = match idle {
            Some(lease) => lease,
            None => self.client.lease_client().grant(LEASE_SECONDS, None).await?.id(),
        };
        let grant = self.client.lock_client().lock(path, Some(LockOptions::new().with_lease(lease))).await?;
        let token = grant.header().context("a grant has no revision")?.revision();
        Ok((Held { key: grant.key().to_vec(), lease }, token as u64))
    }

    async fn release(&self, Held { key, lease }: Held) -> Result<()> {
        self.client.lock_client().unlock(key).await?;
        self.idle_leases.lock().push(lease);
        Ok(())
    }
}
