//! What the workloads need of a protocol.

use std::time::Duration;

use anyhow::Result;

use crate::options::connection::Connection;

pub const SESSION_TIMEOUT: Duration = Duration::from_secs(30);
pub const VALUE: [u8; 100] = [0; 100];

/// A future that can run on any thread.
pub trait Reply<T>: Future<Output = Result<T>> + Send {}

impl<T, F: Future<Output = Result<T>> + Send> Reply<T> for F {}

pub trait Session: Clone + Send + Sync + 'static {
    /// A lock that is held.
    type Guard: Send;

    /// One session, on one connection to exactly this host.
    async fn open(connection: &Connection, host: &str) -> Result<Self>;
    async fn close(self) -> Result<()>;

    /// Creates a node, and any missing parents.
    async fn create(&self, path: &str, value: &[u8]) -> Result<()>;
    /// Deletes a node and all below it, if it exists.
    async fn delete_all(&self, path: &str) -> Result<()>;
    /// Sends the request at once.
    fn write(&self, path: &str, value: &[u8]) -> impl Reply<()>;
    /// Sends the request at once, and gives the length of the data.
    fn read(&self, path: &str) -> impl Reply<usize>;

    /// Gives the fencing token too.
    fn acquire(&self, path: &str) -> impl Reply<(Self::Guard, u64)>;
    fn release(&self, guard: Self::Guard) -> impl Reply<()>;
}

/// What fanout needs besides.
pub trait Publishing: Session {
    /// A subscription to a published value.
    type Updates: Send;

    /// Makes the first value under the name `path`.
    async fn begin_publishing(&self, path: &str) -> Result<()>;
    async fn end_publishing(&self, path: &str) -> Result<()>;
    fn publish(&self, path: &str, value: &[u8]) -> impl Reply<()>;
    async fn subscribe(&self, path: &str) -> Result<Self::Updates>;
    /// The next value published since subscribing.
    fn next_value(&self, updates: &mut Self::Updates) -> impl Reply<Vec<u8>>;
}
