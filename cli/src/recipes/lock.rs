//! `latchd lock`

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::Args;
use latchd_client::{Claim, Client, Fence, Lock as Handle, LockKind, Reentrant};

use crate::options::connection::Connection;
use crate::options::flags::{NewAcl, Optional};
use crate::process::holding::{self, Holding, Yielding};

/// Run a command while holding a lock
///
/// The command has the fencing token in $LATCHD_TOKEN. The exit status is the command's, 75 if the
/// lock was not acquired, and 76 if it was lost and the command was killed.
#[derive(Args)]
pub struct Lock {
    /// With several, all are taken or none, and they cannot deadlock
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// Take a read-write lock, beside other readers
    #[arg(long, group = "kind")]
    shared: bool,
    /// Take a read-write lock, alone
    #[arg(long, group = "kind")]
    exclusive: bool,
    /// Take a permit of a semaphore that has N in all
    #[arg(long, group = "kind", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    permits: Option<u32>,
    /// Take this many of its permits at once
    #[arg(long, requires = "permits", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    take: Option<u32>,
    /// Give up after waiting this long; 0s only tries
    #[arg(long, value_name = "TIME")]
    wait: Option<humantime::Duration>,
    /// If the session expires, keep the lock unowned this long
    #[arg(long, value_name = "TIME", conflicts_with = "permits")]
    delay: Option<humantime::Duration>,
    /// Tell those who inspect the lock who this is [default: the command's name, and this process's id]
    #[arg(long)]
    label: Option<String>,
    #[command(flatten)]
    yielding: Yielding,
    #[command(flatten)]
    acl: NewAcl,
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Lock {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let [path] = &self.paths[..] else { return self.under_several(connection).await };
        let fence = |claim: &Claim| vec![claim.fence()];
        if let Some(size) = self.permits {
            let permits = |client: &Client| client.semaphore(path, size).given(self.take, Handle::permits);
            self.under(connection, permits, fence).await
        } else if self.shared {
            self.under(connection, |client| self.delayed(client.read_lock(path)), fence).await
        } else if self.exclusive {
            self.under(connection, |client| self.delayed(client.write_lock(path)), |claim| fence(claim)).await
        } else {
            self.under(connection, |client| self.delayed(client.lock(path)), fence).await
        }
    }

    async fn under_several(&self, connection: &Connection) -> Result<()> {
        let is_plain = !self.shared && !self.exclusive && self.permits.is_none();
        ensure!(is_plain, "only plain locks can be taken several at a time");
        let in_given_order = |fences: &Vec<Fence>| {
            let of = |path: &String| fences.iter().find(|fence| fence.path == *path).cloned();
            self.paths.iter().filter_map(of).collect()
        };
        self.under(connection, |client| self.delayed(client.multi_lock(&self.paths)), in_given_order).await
    }

    fn delayed<K: Reentrant>(&self, lock: Handle<K>) -> Handle<K> {
        lock.given(self.delay, |lock, delay| lock.delay(*delay))
    }

    async fn under<K: LockKind>(
        &self,
        connection: &Connection,
        lock: impl FnOnce(&Client) -> Handle<K>,
        fences: impl FnOnce(&K::Held) -> Vec<Fence>,
    ) -> Result<()> {
        let label = self
            .label
            .clone()
            .unwrap_or_else(|| format!("{} (pid {})", self.command[0].display(), std::process::id()));
        let acquire = async |client: &Client| {
            let lock =
                lock(client).label(label).acl(self.acl.get()).given(self.wait, |lock, wait| lock.wait(*wait));
            let guard = lock.acquire().await?;
            let environment = holding::tokens(&fences(&guard));
            Ok((Holding(guard, self.yielding), environment))
        };
        holding::run(connection, &self.paths.join(" "), &self.command, acquire).await
    }
}
