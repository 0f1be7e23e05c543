//! Backups: the persistent tree, in a checksummed file that a new cluster can start from.

use std::io::{self, Read, Write};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use latchd_core::{Record, State, Zxid};
use openraft::RaftLogReader;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::apply::Applier;
use crate::config::Config;
use crate::host::{Host, OsHost};
use crate::local::Local;
use crate::machine::{CLUSTER_VERSION, Image, Machine, read_state};
use crate::seed;
use crate::storage::{self, FileKind, OsDisk, RecordReader, RecordWriter, Storage};

/// 2020-01-01. Counted from here, seconds fit a positive zxid's epoch until 2088.
const EPOCH_ORIGIN_S: i64 = 1_577_836_800;

/// The first record of a backup.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub zxid: Zxid,
    pub znodes: u64,
    pub taken_ms: i64,
    /// The longest timeout that a session of that cluster can have.
    pub longest_timeout: Duration,
}

/// A backup that is cut, and can be written at leisure.
pub struct Backup {
    state: State,
    pub summary: Summary,
}

impl Backup {
    /// It takes time in step with the sessions' nodes: call it off the runtime.
    pub fn of(state: &State, longest_timeout: Duration) -> Self {
        let longest_timeout =
            state.sessions().map(|(_, session)| session.timeout).fold(longest_timeout, Duration::max);
        let state = state.without_sessions();
        let summary = Summary {
            zxid: state.zxid(),
            znodes: state.node_count(),
            taken_ms: OsHost.wall_clock_ms(),
            longest_timeout,
        };
        Self { state, summary }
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
        let applier =
            Applier { local: Arc::new(Local::new(config.id, machine)), snapshots, host: config.host.clone() };
        while let Some(entry) = entries.try_next().await? {
            applier.apply_entry(entry)?;
        }
        let Image { cluster, state } = &applier.local.machine.read().image;
        cluster.id.ok_or_else(no_tree)?;
        Ok(Self::of(state, cluster.quarantine.unwrap_or_default()))
    }

    /// `progress` is called for each znode.
    pub fn write(&self, out: impl Write, mut progress: impl FnMut()) -> io::Result<()> {
        let mut records = RecordWriter::new(out, FileKind::Backup)?;
        records.push(&self.summary)?;
        self.state.write_records(|record: &Record<'_>| {
            progress();
            records.push(record)
        })?;
        records.finish()?.flush()
    }

    /// Checks the whole file. `name` is for error messages.
    pub fn read(input: impl Read, name: &str) -> io::Result<Self> {
        let mut records = RecordReader::new(input, FileKind::Backup, name)?;
        let summary = records.read()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Self { summary, state: read_state(&mut records)? })
    }

    /// Makes an empty data directory the first member of a new cluster, and gives that cluster's id.
    /// The cluster grants nothing until the backup's longest session timeout has passed.
    pub fn restore(self, config: &Config) -> io::Result<Uuid> {
        if !config.founding_voters().contains(&config.id) {
            return Err(io::Error::other("an observer cannot start a cluster: restore on a voter"));
        }
        let (id, mut image) = (Uuid::new_v4(), Image { state: self.state, ..Image::default() });
        image.state.begin_epoch(restored_epoch(&self.summary, config.host.wall_clock_ms())?);
        let cluster = &mut image.cluster;
        (cluster.id, cluster.version, cluster.quarantine) =
            (Some(id), CLUSTER_VERSION, Some(self.summary.longest_timeout));
        seed::plant(config, &Storage::open(Arc::new(OsDisk), config)?, &image)?;
        Ok(id)
    }
}

/// Above every epoch that the old cluster, or one restored earlier, can have reached, as long as
/// none has had more than one leader a second on average.
fn restored_epoch(summary: &Summary, now_ms: i64) -> io::Result<u32> {
    if now_ms < summary.taken_ms {
        return Err(io::Error::other(
            "this machine's clock is earlier than the backup: set it, or tokens could repeat",
        ));
    }
    let since_backup = i64::from(summary.zxid.epoch()) + (now_ms - summary.taken_ms) / 1000;
    let epoch = since_backup.max(now_ms / 1000 - EPOCH_ORIGIN_S) + 1;
    i32::try_from(epoch)
        .map(i32::cast_unsigned)
        .map_err(|_| io::Error::other("this machine's clock is too far ahead"))
}
