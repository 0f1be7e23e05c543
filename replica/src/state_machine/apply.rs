//! openraft's state machine: applies entries, answers this member's callers, and cuts snapshots.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use latchd_core::Changes;
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::SnapshotOf;
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot};
use tokio::time::{Instant, sleep};

use super::local::Local;
use super::machine::{Decision, Image, Logged, Machine};
use super::proposals::Callback;
use super::view::{StateView, announce};
use crate::host::Host;
use crate::raft_types::{Batch, Entry, LogId, SnapshotMeta, StoredMembership, Types, term_of};
use crate::storage::{SnapshotFile, Snapshots, StorageError};

const RETRY_ON_FULL_DISK: Duration = Duration::from_secs(5);
/// After applying for this long, a member takes a break in which heartbeats can be sent and answered.
const LONGEST_RUN: Duration = Duration::from_millis(20);
/// A mere yield would let each message get just one task further.
const BREAK: Duration = Duration::from_millis(1);

pub(crate) struct Applier {
    pub local: Arc<Local>,
    pub snapshots: Snapshots,
    pub host: Arc<dyn Host>,
}

impl Applier {
    pub fn apply_entry(&self, entry: Entry) -> io::Result<()> {
        let mut machine = self.local.machine.write();
        if machine.meta.last_log_id.as_ref().map(term_of) != Some(term_of(&entry.log_id)) {
            machine.image.state.begin_term();
        }
        machine.meta.last_log_id = Some(entry.log_id);
        match entry.payload {
            EntryPayload::Blank => {}
            EntryPayload::Normal(batch) => self.apply_batch(&mut machine, &batch)?,
            EntryPayload::Membership(membership) => {
                machine.image.cluster.client_addresses.retain(|id, _| membership.get_node(id).is_some());
                machine.meta.last_membership = StoredMembership::new(Some(entry.log_id), membership);
            }
        }
        self.local.publish(&machine);
        Ok(())
    }

    fn apply_batch(&self, machine: &mut Machine, batch: &Batch) -> io::Result<()> {
        let callbacks = match batch.origin {
            // A copy, or one that has overtaken an earlier batch. Its member sends it again if need be.
            Some(origin) if !machine.image.cluster.admit(origin) => return Ok(()),
            Some(origin) if origin.member == self.local.id => self.local.proposals.applied(origin),
            _ => Vec::new(),
        };
        let mut callbacks = callbacks.into_iter().peekable();
        let mut rest = &batch.commands[..];
        let mut changes = Changes::default();
        while !rest.is_empty() {
            let logged;
            (logged, rest) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
            let outcome = match logged {
                Logged::Tree(command) => {
                    Some(machine.image.state.apply(command.into(), batch.time_ms, &mut changes))
                }
                Logged::Cluster(decision) => {
                    if matches!(decision, Decision::TakeDigest) {
                        self.local.digester.cut(machine.applied_index(), &machine.image);
                    }
                    machine.image.decide(decision, batch.time_ms);
                    None
                }
            };
            announce(&StateView { machine, watches: &self.local.watches }, &changes);
            // Before the callbacks: a watch that one of them resumes has not heard of these changes.
            let zxid = machine.image.state.zxid();
            changes.notices.clear();
            changes.events.drain(..).for_each(|event| machine.journal.push(zxid, event));
            let view = StateView { machine, watches: &self.local.watches };
            if let (Some(Callback::Outcome(done)), Some(outcome)) = (callbacks.next(), outcome) {
                done(&view, outcome);
            }
            while let Some(Callback::Read(read)) = callbacks.next_if(|next| matches!(next, Callback::Read(_)))
            {
                read(&view);
            }
        }
        Ok(())
    }
}

impl RaftStateMachine<Types> for Applier {
    type SnapshotData = SnapshotFile;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        let meta = self.local.machine.read().meta.clone();
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut began = Instant::now();
        while let Some((entry, responder)) = entries.next().await.transpose()? {
            self.apply_entry(entry)?;
            if let Some(responder) = responder {
                responder.send(());
            }
            if began.elapsed() > LONGEST_RUN {
                sleep(BREAK).await;
                began = Instant::now();
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        let machine = self.local.machine.read();
        let snapshots = self.snapshots.clone();
        let host = self.host.clone();
        SnapshotBuilder { image: machine.image.clone(), meta: machine.meta.clone(), snapshots, host }
    }

    async fn install_snapshot(&mut self, _: &SnapshotMeta, file: SnapshotFile) -> io::Result<()> {
        let local = self.local.clone();
        let snapshots = self.snapshots.clone();
        self.host
            .blocking(move || {
                let fresh = Machine::load(&file)?;
                snapshots.adopt(&file)?;
                tracing::info!(index = fresh.applied_index(), "caught up from the leader's snapshot");
                // Callers and watchers would miss what the snapshot skips.
                local.proposals.abandon();
                let mut machine = local.machine.write();
                let stale = std::mem::replace(&mut *machine, fresh);
                // Again, since a new generation may have begun before the lock was taken.
                local.proposals.abandon();
                local.publish(&machine);
                // The lock goes first, since freeing a large tree takes long.
                drop(machine);
                drop(stale);
                Ok(())
            })
            .await?
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, SnapshotFile>>> {
        let snapshots = self.snapshots.clone();
        let latest = self.host.blocking(move || snapshots.latest()).await??;
        Ok(latest.map(|file| Snapshot { meta: file.meta().clone(), snapshot: file }))
    }
}

/// The state at one moment, to be written while writes go on.
pub(crate) struct SnapshotBuilder {
    image: Image,
    meta: SnapshotMeta,
    snapshots: Snapshots,
    host: Arc<dyn Host>,
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = SnapshotFile;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, SnapshotFile>> {
        let image = std::mem::take(&mut self.image);
        let started = Instant::now();
        let file = loop {
            let image = image.clone();
            let meta = self.meta.clone();
            let snapshots = self.snapshots.clone();
            let write = move || snapshots.write(&meta, image.format(), |records| image.write(records));
            match self.host.blocking(write).await? {
                // openraft takes any error as fatal.
                Err(error @ StorageError::Full { .. }) => {
                    tracing::warn!(%error, "cannot write a snapshot yet")
                }
                written => break written?,
            }
            sleep(RETRY_ON_FULL_DISK).await;
        };
        metrics::histogram!("latchd_snapshot_duration_seconds").record(started.elapsed());
        Ok(Snapshot { meta: self.meta.clone(), snapshot: file })
    }
}
