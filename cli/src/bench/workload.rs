//! The workloads, by name.

use anyhow::{Result, bail};
use clap::ValueEnum;
use latchd_client::Client;

use super::locks::Shape;
use super::pipelined::Request;
use super::run::{Measured, Run};
use super::session::Publishing;
use super::{acknowledged, coordination, crowds, fanout, locks, pipelined, sharing, streams, trees};

/// SIZE is `--size`, and its default is in brackets.
#[derive(Clone, Copy, ValueEnum)]
pub enum Workload {
    /// Acquire and release: 1 task, 1 session, 1 lock
    LockSolo,
    /// SIZE (64) tasks, 8 sessions, a lock for each task
    LockSpread,
    /// SIZE (64) tasks, a session for each, 1 lock
    LockHot,
    /// SIZE (1,000) tasks, 8 sessions, 1 lock
    LockHerd,
    /// 6 sessions, each in bursts of 200 writes of SIZE (100) bytes
    Write,
    /// The same, with reads
    Read,
    /// A publish, until SIZE (500) subscriber sessions have the value
    Fanout,

    /// SIZE (64) tasks on 1 read-write lock, of which every eighth writes
    ReadWriteLock,
    /// SIZE (64) tasks on a semaphore of 8
    Semaphore,
    /// SIZE (64) tasks that each take 3 of 64 locks
    MultiLock,
    /// Set and remove a barrier, until SIZE (16) sessions have passed
    Barrier,
    /// SIZE (8) sessions enter and leave a double barrier
    DoubleBarrier,
    /// SIZE (8) tasks add to 1 counter
    Counter,
    /// SIZE (8) tasks reserve blocks of 100 ids
    Ids,
    /// 16 tasks put, take and acknowledge, on a queue that has SIZE (0) more items
    Queue,
    /// 16 tasks join, update and leave a group of SIZE (100)
    Group,
    /// 64 tasks pick and release among SIZE (100) instances
    Pick,
    /// SIZE (64) tasks subscribe to a config, until they have its value
    Subscribe,
    /// A publish, until the server says that SIZE (100) subscribers have acknowledged it
    Acknowledged,
    /// Update one of SIZE (100) instances, until 100 watchers have it
    RegistryWatch,
    /// List SIZE (100,000) children
    Children,
    /// Bursts of 200 writes all over a tree of SIZE (1,000,000) nodes
    BigTree,
    /// 64 tasks write a node, until its watcher hears; SIZE (100,000) nodes are watched
    Watches,
    /// lock-solo beside SIZE (5,000) sessions, which must all keep their locks
    Sessions,
    /// lock-solo while SIZE (5,000) sessions with a lock each expire at once
    Expiry,
}

impl Workload {
    pub fn name(self) -> String {
        self.to_possible_value().unwrap_or_default().get_name().to_owned()
    }

    pub async fn over_any_protocol<S: Publishing>(self, run: &mut Run<'_, S>) -> Result<Measured> {
        match self {
            Self::LockSolo => locks::measure(run, Shape::Solo).await,
            Self::LockSpread => locks::measure(run, Shape::Spread).await,
            Self::LockHot => locks::measure(run, Shape::Hot).await,
            Self::LockHerd => locks::measure(run, Shape::Herd).await,
            Self::Write => pipelined::measure(run, Request::Write).await,
            Self::Read => pipelined::measure(run, Request::Read).await,
            Self::Fanout => fanout::measure(run).await,
            _ => bail!("it needs --protocol grpc"),
        }
    }

    pub async fn over_grpc(self, run: &mut Run<'_, Client>) -> Result<Measured> {
        match self {
            Self::ReadWriteLock => sharing::read_write_lock(run).await,
            Self::Semaphore => sharing::semaphore(run).await,
            Self::MultiLock => sharing::multi_lock(run).await,
            Self::Barrier => coordination::barrier(run).await,
            Self::DoubleBarrier => coordination::double_barrier(run).await,
            Self::Counter => coordination::counter(run).await,
            Self::Ids => coordination::ids(run).await,
            Self::Queue => coordination::queue(run).await,
            Self::Group => coordination::group(run).await,
            Self::Pick => streams::pick(run).await,
            Self::Subscribe => streams::subscribe(run).await,
            Self::Acknowledged => acknowledged::measure(run).await,
            Self::RegistryWatch => streams::registry_watch(run).await,
            Self::Children => trees::children(run).await,
            Self::BigTree => trees::big_tree(run).await,
            Self::Watches => trees::watches(run).await,
            Self::Sessions => crowds::sessions(run).await,
            Self::Expiry => crowds::expiry(run).await,
            _ => self.over_any_protocol(run).await,
        }
    }
}
