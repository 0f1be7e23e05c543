//! The handle by which a server runs its member.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use latchd_core::{Error, Topic};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::link::Link;
use crate::config::{Config, MemberId};
use crate::consensus::start;
use crate::member::{Member, Status};
use crate::peer::{AdminError, Change, Report};
use crate::state_machine::{StateView, Watcher};
use crate::storage::{Disk, OsDisk};

/// One member of a cluster. Its work ends with `stop`, or when the last clone is dropped.
#[derive(Clone)]
pub struct Replica {
    member: Arc<Member>,
    tasks: Arc<Mutex<JoinSet<()>>>,
}

impl Replica {
    /// Opens the directory and starts. The member is not ready yet: see `linked`.
    pub async fn start(config: Config) -> io::Result<Self> {
        Self::start_on(config, Arc::new(OsDisk)).await
    }

    pub async fn start_on(config: Config, disk: Arc<dyn Disk>) -> io::Result<Self> {
        let (member, tasks) = start(config, disk).await?;
        Ok(Self { member, tasks: Arc::new(Mutex::new(tasks)) })
    }

    /// The present link, or why there is none.
    pub fn link(&self) -> Result<Link, Error> {
        let generation =
            self.member.current_generation().ok_or_else(|| Error::NotReady(self.member.why_not_ready()))?;
        Ok(Link { member: self.member.clone(), generation })
    }

    /// Waits until the member has recovered and has a quorum.
    pub async fn linked(&self) -> Link {
        let mut generations = self.member.generation.subscribe();
        loop {
            if let Ok(link) = self.link() {
                return link;
            }
            let _ = generations.changed().await;
        }
    }

    /// Reads what this member has applied so far, with or without a quorum.
    pub fn read<T>(&self, read: impl FnOnce(&StateView<'_>) -> T) -> T {
        self.member.local.read(read)
    }

    /// It needs no view, and may be called while one is held.
    pub fn unwatch(&self, topic: &Topic, watcher: &dyn Watcher) {
        self.member.local.watches.lock().remove(topic, watcher);
    }

    pub fn status(&self) -> Status {
        self.member.status()
    }

    /// What each member that can be reached says of itself, this one included.
    pub async fn survey(&self) -> BTreeMap<MemberId, Report> {
        let mut reports =
            self.member.peers.survey(self.status().members.iter().map(|member| member.id)).await;
        reports.insert(self.member.config.id, self.member.report());
        reports
    }

    /// Call it before each scrape.
    pub fn publish_gauges(&self) {
        self.member.publish_gauges();
    }

    pub async fn change(&self, change: Change) -> Result<(), AdminError> {
        self.member.change(change).await
    }

    /// The first step of a clean exit: passes the lead on, if this member has it, and takes it no more.
    pub async fn hand_over(&self) {
        let member = &self.member;
        member.peers.stopping.store(true, Ordering::Relaxed);
        if member.raft.is_leader()
            && member.raft.voter_ids().count() > 1
            && let Err(error) = member.transfer(None).await
        {
            tracing::warn!(%error, "leaving without handing the lead over");
        }
    }

    /// Breaks the link and ends all work. The directory is free once every link and clone is dropped.
    pub async fn stop(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        self.member.local.proposals.abandon();
        // A watcher may hold a link, and so keep the member alive.
        let watches = std::mem::take(&mut *self.member.local.watches.lock());
        drop(watches);
        let _ = self.member.raft.shutdown().await;
        self.member.raft_ended.cancel();
    }

    /// Resolves when the member cannot go on, as after a failed sync.
    pub async fn failed(&self) -> io::Error {
        self.member.raft_ended.cancelled().await;
        match self.member.raft.with_raft_state(|_| ()).await {
            Err(fatal) => io::Error::other(fatal),
            Ok(()) => io::Error::other("Raft has stopped"),
        }
    }
}
