//! openraft's state machine: hands committed entries to the apply loop, and cuts and installs snapshots.
//!
//! To openraft an entry is applied once it is handed over. `Local::applied` says when it really is.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::SnapshotOf;
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{Instant, sleep};

use super::apply::Applier;
use super::local::Local;
use super::machine::{Image, Machine};
use crate::host::Host;
use crate::raft_types::{Entry, LogId, SnapshotMeta, StoredMembership, Types};
use crate::storage::{SnapshotFile, Snapshots, StorageError};

const RETRY_ON_FULL_DISK: Duration = Duration::from_secs(5);
/// Of entries that wait for the apply loop. Further ones wait in the log.
const QUEUED_BYTES: usize = 4 << 20;
/// The apply loop is behind when an entry has waited this long for it.
const BEHIND: Duration = Duration::from_millis(100);

pub(crate) struct Committed {
    local: Arc<Local>,
    snapshots: Snapshots,
    host: Arc<dyn Host>,
    entries: mpsc::UnboundedSender<(Entry, Instant, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    last_index: u64,
}

impl Committed {
    /// Also gives the apply loop, which ends only if an entry cannot be applied.
    pub fn new(
        local: Arc<Local>,
        snapshots: Snapshots,
        host: Arc<dyn Host>,
    ) -> (Self, impl Future<Output = io::Result<()>> + Send) {
        let (entries, mut queue) = mpsc::unbounded_channel::<(Entry, Instant, OwnedSemaphorePermit)>();
        let mut applier = Applier::new(local.clone(), host.clone());
        let is_behind = local.is_behind.clone();
        let applying = async move {
            let note_behind = |now| is_behind.send_if_modified(|known| std::mem::replace(known, now) != now);
            while let Some((entry, queued, _room)) = queue.recv().await {
                note_behind(queued.elapsed() > BEHIND);
                applier.apply(entry).await?;
                if queue.is_empty() {
                    note_behind(false);
                }
            }
            Ok(())
        };
        (
            Self {
                local,
                snapshots,
                host,
                entries,
                room: Arc::new(Semaphore::new(QUEUED_BYTES)),
                last_index: 0,
            },
            applying,
        )
    }

    /// Waits until all that was handed over is applied.
    async fn drain(&self) -> io::Result<()> {
        tokio::select! {
            biased;
            () = self.local.wait_applied(self.last_index) => Ok(()),
            () = self.entries.closed() => Err(stopped()),
        }
    }
}

fn stopped() -> io::Error {
    io::Error::other("the apply loop has stopped")
}

impl RaftStateMachine<Types> for Committed {
    type SnapshotData = SnapshotFile;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        self.drain().await?;
        let meta = self.local.when_unlocked(|machine| machine.meta.clone()).await;
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.next().await.transpose()? {
            let commands =
                if let EntryPayload::Normal(batch) = &entry.payload { batch.commands.len() } else { 0 };
            let bytes = (size_of::<Entry>() + commands).min(QUEUED_BYTES);
            let room = self.room.clone().acquire_many_owned(bytes as u32).await.map_err(io::Error::other)?;
            self.last_index = entry.log_id.index;
            self.entries.send((entry, Instant::now(), room)).map_err(|_| stopped())?;
            if let Some(responder) = responder {
                responder.send(());
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        // A state in the middle of an entry must never be written.
        let is_whole = self.drain().await.is_ok();
        let (image, meta) =
            self.local.when_unlocked(|machine| (machine.image.clone(), machine.meta.clone())).await;
        let image = is_whole.then_some(image);
        SnapshotBuilder { image, meta, snapshots: self.snapshots.clone(), host: self.host.clone() }
    }

    async fn install_snapshot(&mut self, _: &SnapshotMeta, file: SnapshotFile) -> io::Result<()> {
        self.drain().await?;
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
    image: Option<Image>,
    meta: SnapshotMeta,
    snapshots: Snapshots,
    host: Arc<dyn Host>,
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = SnapshotFile;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, SnapshotFile>> {
        let image = self.image.take().ok_or_else(stopped)?;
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
        // It may be all that keeps a large deleted tree.
        self.host.spawn_blocking(Box::new(move || drop(image)));
        metrics::histogram!("latchd_snapshot_duration_seconds").record(started.elapsed());
        Ok(Snapshot { meta: self.meta.clone(), snapshot: file })
    }
}
