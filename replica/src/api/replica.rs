//! The handle by which a server runs its member.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use latchd_core::{Error, Topic};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use super::link::Link;
use super::subscriber::Subscriber;
use crate::config::{Config, MemberId};
use crate::consensus::start;
use crate::fair_queue::ClientId;
use crate::member::{Member, Question, Status};
use crate::peer::{AdminError, Change, Report};
use crate::state_machine::{StateView, Watcher};
use crate::storage::{Disk, OsDisk};

/// One member of a cluster. Its work ends with `stop`, or when the last clone is dropped.
#[derive(Clone)]
pub struct Replica {
    member: Arc<Member>,
    running: Arc<Running>,
}

type Survey = Shared<BoxFuture<'static, BTreeMap<MemberId, Report>>>;

struct Running {
    tasks: Mutex<JoinSet<()>>,
    /// The latest, which all who ask while it is under way share.
    survey: Mutex<Option<(AbortHandle, Survey)>>,
    _consensus: DropGuard,
}

impl Replica {
    /// Opens the directory and starts. The member is not ready yet: see `linked`.
    pub async fn start(config: Config) -> io::Result<Self> {
        Self::start_on(config, Arc::new(OsDisk)).await
    }

    pub async fn start_on(config: Config, disk: Arc<dyn Disk>) -> io::Result<Self> {
        let end = CancellationToken::new();
        let _consensus = end.clone().drop_guard();
        let (member, tasks) = start(config, disk, end).await?;
        Ok(Self {
            member,
            running: Arc::new(Running { tasks: Mutex::new(tasks), survey: Mutex::default(), _consensus }),
        })
    }

    /// The present link, or why there is none.
    pub fn link(&self) -> Result<Link, Error> {
        let generation =
            self.member.current_generation().ok_or_else(|| Error::NotReady(self.member.why_not_ready()))?;
        Ok(Link { member: self.member.clone(), generation, client: ClientId::default() })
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
    pub fn unwatch(&self, topic: &Topic, watcher: &(dyn Watcher + 'static)) {
        self.member.local.watches.lock().remove(topic, watcher);
    }

    /// For clients that have no link.
    pub fn subscriber(&self) -> Subscriber {
        Subscriber::new(self.member.local.clone())
    }

    pub fn status(&self) -> Status {
        self.member.status()
    }

    /// What each member that can be reached says of itself, this one included.
    pub async fn survey(&self) -> BTreeMap<MemberId, Report> {
        let survey = {
            let mut latest = self.running.survey.lock();
            latest.take_if(|(task, _)| task.is_finished());
            latest.get_or_insert_with(|| self.begin_survey()).1.clone()
        };
        let mut reports = survey.await;
        reports.insert(self.member.config.id, self.member.report());
        reports
    }

    fn begin_survey(&self) -> (AbortHandle, Survey) {
        let member = self.member.clone();
        let ids: Vec<_> =
            member.raft_state(|raft| raft.membership_config.nodes().map(|(id, _)| *id).collect());
        let task = self.member.consensus.spawn(async move { member.peers.survey(ids).await });
        (task.abort_handle(), task.map(Result::unwrap_or_default).boxed().shared())
    }

    /// The questions of `ask_all`, from this member and the others. Only the latest caller gets them.
    pub fn questions(&self) -> mpsc::Receiver<Question> {
        self.member.questions.listen()
    }

    /// Asks the server of every member, this one included. One that does not answer in time has `None`.
    pub async fn ask_all(&self, question: Bytes, patience: Duration) -> BTreeMap<MemberId, Option<Bytes>> {
        let Member { questions, peers, .. } = &*self.member;
        let ids: Vec<_> =
            self.member.raft_state(|raft| raft.membership_config.nodes().map(|(id, _)| *id).collect());
        let answers = join_all(ids.iter().map(|id| questions.ask(peers, *id, question.clone(), patience)));
        let answers = answers.await;
        ids.into_iter().zip(answers).collect()
    }

    /// Call it before each scrape.
    pub fn publish_gauges(&self) {
        self.member.publish_gauges();
    }

    pub async fn change(&self, change: Change) -> Result<(), AdminError> {
        self.on_consensus(|member| async move { member.change(change).await }).await
    }

    /// A peer's connection belongs to the runtime that dialled it, and votes may come to use it.
    async fn on_consensus<F>(&self, work: impl FnOnce(Arc<Member>) -> F) -> Result<(), AdminError>
    where
        F: Future<Output = Result<(), AdminError>> + Send + 'static,
    {
        let task = AbortOnDropHandle::new(self.member.consensus.spawn(work(self.member.clone())));
        task.await.unwrap_or_else(|_| Err(AdminError::Interrupted("this member has stopped".into())))
    }

    /// The first step of a clean exit: passes the lead on, if this member has it, and takes it no more.
    pub async fn hand_over(&self) {
        let member = &self.member;
        member.peers.stopping.store(true, Ordering::Relaxed);
        if member.raft.is_leader()
            && member.raft.voter_ids().count() > 1
            && let Err(error) = self.on_consensus(|member| async move { member.transfer(None).await }).await
        {
            tracing::warn!(%error, "leaving without handing the lead over");
        }
    }

    /// Breaks the link and ends all work. The directory is free once every link and clone is dropped.
    pub async fn stop(&self) {
        let mut tasks = std::mem::take(&mut *self.running.tasks.lock());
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
        if let Some(failure) = self.member.log.failure() {
            return failure;
        }
        match self.member.raft.with_raft_state(|_| ()).await {
            Err(fatal) => io::Error::other(fatal),
            Ok(()) => io::Error::other("Raft has stopped"),
        }
    }
}
