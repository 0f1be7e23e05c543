//! Backups: the persistent tree, in a checksummed file that a new cluster can start from.

use std::io::{self, Read, Write};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use latchd_core::{ClusterVersion, State, Zxid};
use openraft::RaftLogReader;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::config::Config;
use crate::host::{Host, OsHost};
use crate::state_machine::{
    Applier, CLUSTER_VERSION, Image, Local, Machine, format_of, read_state, write_first_snapshot,
};
use crate::storage;
use crate::storage::{FileKind, OsDisk, RecordReader, RecordWriter, Storage};

/// The first record of a backup. It is encoded by position, and never changes.
#[derive(Serialize, Deserialize)]
struct StoredSummary {
    zxid: u64,
    znodes: u64,
    taken_ms: i64,
    longest_timeout: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Summary {
    pub zxid: Zxid,
    pub znodes: u64,
    pub taken_ms: i64,
    /// The longest timeout that a session of that cluster can have.
    pub longest_timeout: Duration,
    /// The longest lock delay that that cluster had seen.
    pub longest_lock_delay: Duration,
}

impl Summary {
    /// How long a holder of that cluster may be at work after the cluster has stopped.
    pub fn quarantine(&self) -> Duration {
        self.longest_timeout.saturating_add(self.longest_lock_delay)
    }
}

/// A backup that is cut, and can be written at leisure.
pub struct Backup {
    state: State,
    pub summary: Summary,
    /// The operator has named the longest lock delay, so no longer one needs to be feared.
    are_delays_known: bool,
}

impl Backup {
    /// It takes time in step with the sessions' nodes: call it off the runtime.
    pub fn of(state: &State, longest_timeout: Duration) -> Self {
        let longest_timeout =
            state.sessions().map(|(_, session)| session.timeout).fold(longest_timeout, Duration::max);
        let mut state = state.clone();
        state.upgrade(ClusterVersion::NEWEST);
        let state = state.without_sessions();
        let summary = Summary {
            zxid: state.zxid(),
            znodes: state.node_count(),
            taken_ms: OsHost::default().wall_clock_ms(),
            longest_timeout,
            longest_lock_delay: state.longest_lock_delay(),
        };
        Self { state, summary, are_delays_known: false }
    }

    /// Of all that a stopped member has logged, for when no quorum is left to say what was committed.
    /// It blocks.
    pub async fn of_stopped_member(data_dir: &Path, log_dir: &Path) -> io::Result<Self> {
        // Opening would take a wrong path for a new member's.
        storage::verify(Arc::new(OsDisk), data_dir, log_dir)?;
        let config =
            Config { log_dir: log_dir.to_owned(), ..Config::lone(data_dir.to_owned(), String::new()) };
        let Storage { mut log, snapshots, .. } = Storage::open(Arc::new(OsDisk), &config)?;
        let no_tree = || io::Error::other(format!("{} holds no tree", data_dir.display()));
        let machine = Machine::load(&snapshots.latest()?.ok_or_else(no_tree)?)?;
        let mut entries = pin!(log.entries_stream(machine.applied_index() + 1..).await);
        let local = Arc::new(Local::new(&config, machine));
        let mut applier = Applier::new(local.clone(), config.host.clone());
        while let Some(entry) = entries.try_next().await? {
            applier.apply(entry).await?;
        }
        let Image { cluster, state } = &local.machine.read().image;
        cluster.id.ok_or_else(no_tree)?;
        Ok(Self::of(state, cluster.quarantine.unwrap_or_default()))
    }

    /// `progress` is called for each znode.
    pub fn write(&self, out: impl Write, mut progress: impl FnMut()) -> io::Result<()> {
        let mut records = RecordWriter::new(out, FileKind::Backup, format_of(&self.state))?;
        let Summary { zxid: Zxid(zxid), znodes, taken_ms, longest_timeout, .. } = self.summary;
        records.push(&StoredSummary { zxid, znodes, taken_ms, longest_timeout })?;
        self.state.write_records(|record| {
            if record.is_node() {
                progress();
            }
            records.push(&record)
        })?;
        records.finish()?.flush()
    }

    /// Checks the whole file. `name` is for error messages.
    pub fn read(input: impl Read, name: &str) -> io::Result<Self> {
        let mut records = RecordReader::new(input, FileKind::Backup, name)?;
        let StoredSummary { zxid, znodes, taken_ms, longest_timeout } =
            records.read()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        let state = read_state(&mut records)?;
        let longest_lock_delay = state.longest_lock_delay();
        Ok(Self {
            summary: Summary { zxid: Zxid(zxid), znodes, taken_ms, longest_timeout, longest_lock_delay },
            state,
            are_delays_known: false,
        })
    }

    /// For an operator who knows the longest lock delay that an old holder may have.
    pub fn set_longest_lock_delay(&mut self, delay: Duration) {
        self.summary.longest_lock_delay = delay;
        self.are_delays_known = true;
    }

    /// Makes an empty data directory the first member of a new cluster, and gives that cluster's id.
    /// The cluster grants nothing until the summary's quarantine has passed.
    pub fn restore(self, config: &Config) -> io::Result<Uuid> {
        if !config.founding_voters().contains(&config.id) {
            return Err(io::Error::other("an observer cannot start a cluster: restore on a voter"));
        }
        let id = Uuid::new_v4();
        let mut image = Image { state: self.state, ..Image::default() };
        image.raise_version(CLUSTER_VERSION);
        let now_ms = config.host.wall_clock_ms();
        let zxid = restored_zxid(&self.summary, now_ms)?;
        let timeout_ms = self.summary.longest_timeout.as_millis().try_into().unwrap_or(i64::MAX);
        let old_sessions_end = (!self.are_delays_known).then_some(now_ms.saturating_add(timeout_ms));
        image.state.restore(zxid, now_ms, self.summary.longest_lock_delay, old_sessions_end);
        image.cluster.id = Some(id);
        image.cluster.quarantine = Some(self.summary.quarantine());
        write_first_snapshot(config, &Storage::open(Arc::new(OsDisk), config)?, &image)?;
        Ok(id)
    }
}

/// Above every zxid that the old cluster, or one restored earlier, can have reached. In cluster version 1
/// that assumes no more than one leader a second on average.
fn restored_zxid(summary: &Summary, now_ms: i64) -> io::Result<Zxid> {
    if now_ms < summary.taken_ms {
        return Err(io::Error::other(
            "this machine's clock is earlier than the backup: set it, or tokens could repeat",
        ));
    }
    let since_backup = Zxid::at(now_ms).0 - Zxid::at(summary.taken_ms).0;
    let next_epoch = Zxid::start_of(summary.zxid.epoch().saturating_add(1));
    let zxid = Zxid(next_epoch.0.saturating_add(since_backup)).max(Zxid::at(now_ms));
    i64::try_from(zxid.0).map(|_| zxid).map_err(|_| io::Error::other("this machine's clock is too far ahead"))
}
