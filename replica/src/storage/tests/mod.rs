mod conformance;
mod crashes;
mod damage;
mod files;
mod pressure;
mod simulated;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::vote::RaftLeaderId;
use openraft::{EntryPayload, RaftLogReader};

use self::simulated::SimulatedDisk;
use super::*;
use crate::config::{Config, LogSizes};
use crate::raft_types::{Batch, Entry, LogId, SnapshotMeta, Vote};

fn config(root: &Path) -> Config {
    Config { log_dir: root.join("log"), ..Config::lone(root.join("data"), String::new()) }
}

fn log_id(term: u64, index: u64) -> LogId {
    LogId::new(openraft::impls::leader_id_std::LeaderId::new(term, 1_u64).to_committed(), index)
}

fn entry(term: u64, index: u64, bytes: usize) -> Entry {
    let pattern = [term as u8, index as u8, 0xa5, 0, (index >> 8) as u8];
    let commands = pattern.repeat(bytes.div_ceil(pattern.len())).into();
    Entry {
        log_id: log_id(term, index),
        payload: EntryPayload::Normal(Batch { origin: None, time_ms: 7, commands }),
    }
}

fn meta(index: u64) -> SnapshotMeta {
    SnapshotMeta { last_log_id: Some(log_id(1, index)), ..SnapshotMeta::default() }
}

fn write_snapshot(storage: &Storage, index: u64) -> Result<SnapshotFile, StorageError> {
    storage.snapshots.write(&meta(index), 1, |records| records.push(&index))
}

fn receive(snapshots: &Snapshots, bytes: impl std::io::Read) -> Result<SnapshotFile, StorageError> {
    let bytes: Vec<u8> = std::io::Read::bytes(std::io::BufReader::new(bytes)).map(Result::unwrap).collect();
    bytes.chunks(50).try_fold(snapshots.receive()?, Arriving::append)?.finish()
}

/// So small that a few entries fill a segment and leave memory.
const TINY: LogSizes = LogSizes { first_segment: 4096, largest_segment: 8192, tail: 1024 };

fn open_tiny(disk: &SimulatedDisk) -> Result<Storage, StorageError> {
    Storage::open(Arc::new(disk.clone()), &Config { log_sizes: TINY, ..config(Path::new("/")) })
}

/// Waits for a background thread.
fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came true");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// All that storage promises to keep.
#[derive(Clone, Debug, Default, PartialEq)]
struct Kept {
    vote: Option<Vote>,
    purged: Option<LogId>,
    entries: Vec<Entry>,
    snapshot: Option<u64>,
    value: Option<u64>,
}

impl Kept {
    async fn by(storage: &mut Storage) -> Result<Self, StorageError> {
        let mut snapshot = None;
        if let Some(file) = storage.snapshots.latest()? {
            let mut records = file.records()?;
            snapshot = records.read()?;
            records.check_rest()?;
        }
        let state = storage.log.get_log_state().await.unwrap();
        let kept = Self {
            vote: storage.log.read_vote().await.unwrap(),
            purged: state.last_purged_log_id,
            entries: storage.log.try_get_log_entries(..).await.unwrap(),
            snapshot,
            value: storage.dir.read("value")?,
        };
        assert_eq!(state.last_log_id, kept.last());
        Ok(kept)
    }

    async fn on(disk: &SimulatedDisk) -> Result<Self, StorageError> {
        Self::by(&mut open_tiny(disk)?).await
    }

    fn last(&self) -> Option<LogId> {
        self.entries.last().map(|entry| entry.log_id).or(self.purged)
    }

    fn next_index(&self) -> u64 {
        self.last().map_or(0, |last| last.index + 1)
    }
}
