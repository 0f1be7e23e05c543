mod files;

use std::path::Path;

use openraft::EntryPayload;
use openraft::vote::RaftLeaderId;

use super::*;
use crate::raft_types::{Batch, Entry, LogId, SnapshotMeta};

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
    storage.snapshots.write(&meta(index), |records| records.push(&index))
}
