//! Checks a stopped member's directories, and changes nothing.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openraft::LogIdOptionExt;
use serde::Serialize;

use super::data_dir::{STATE_SUFFIX, read_value};
use super::disk::{Access, Directory, Disk};
use super::error::StorageError;
use super::locks::Locks;
use super::log::Recovered;
use super::ownership::{DATA_ID, LOG_ID, Pairing};
use super::snapshots;
use super::snapshots::SnapshotFile;

/// What sound directories hold.
#[derive(Clone, Debug, Serialize)]
pub struct Verified {
    pub files: Vec<CheckedFile>,
    /// The indexes of the entries in the log.
    pub entries: Option<RangeInclusive<u64>>,
    /// The last index that the newest snapshot covers.
    pub snapshot_index: Option<u64>,
    /// What a crash left past the log's end. It was never acknowledged, and the next start clears it.
    pub torn_bytes: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheckedFile {
    pub path: PathBuf,
    pub bytes: u64,
}

/// Reads every file. The first fault is the error; a running member is refused.
pub fn verify(disk: Arc<dyn Disk>, data_dir: &Path, log_dir: &Path) -> Result<Verified, StorageError> {
    let data = Directory::new(disk.clone(), data_dir);
    let log = Directory::new(disk, log_dir);
    let _locks = Locks::borrow(&data, &log)?;
    let pairing = Pairing::check(&data, &log)?;
    let recovered = Recovered::scan(&log, Access::Read)?;
    pairing.check_contents(&recovered)?;
    if !pairing.is_recorded() {
        return Err(StorageError::WrongKind { file: data_dir.to_owned(), expected: "data directory" });
    }

    let mut checked = vec![data.open(DATA_ID, Access::Read)?, log.open(LOG_ID, Access::Read)?];
    for name in data.list()?.iter().filter(|name| name.ends_with(STATE_SUFFIX)) {
        read_value::<()>(&data, name)?;
        checked.push(data.open(name, Access::Read)?);
    }
    let mut covered = None;
    for name in snapshots::names(&data)? {
        let snapshot = SnapshotFile::open(&data, &name)?;
        snapshot.records()?.check_rest()?;
        covered = snapshot.meta().last_log_id.index();
        checked.push(data.open(&name, Access::Read)?);
    }
    if let Some(purged) = recovered.hard_state.purged.index().filter(|purged| Some(*purged) > covered) {
        let what = format!("the snapshot of the entries up to {purged}");
        return Err(StorageError::Missing { dir: data.path, what });
    }
    checked.extend(recovered.segments.iter().map(|scanned| scanned.segment.file.clone()));

    let live = recovered.hard_state.live;
    Ok(Verified {
        files: checked
            .into_iter()
            .map(|file| Ok(CheckedFile { bytes: file.size()?, path: file.path }))
            .collect::<Result<_, StorageError>>()?,
        entries: (!live.is_empty()).then(|| live.start..=live.end - 1),
        snapshot_index: covered,
        torn_bytes: recovered.torn.iter().map(|torn| torn.end - torn.start).sum(),
    })
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for file in &self.files {
            writeln!(f, "ok {:>12} {}", file.bytes, file.path.display())?;
        }
        match self.snapshot_index {
            Some(index) => writeln!(f, "snapshot: up to entry {index}")?,
            None => writeln!(f, "snapshot: none")?,
        }
        match &self.entries {
            Some(entries) => writeln!(f, "log: entries {} to {}", entries.start(), entries.end())?,
            None => writeln!(f, "log: empty")?,
        }
        if self.torn_bytes > 0 {
            writeln!(f, "the next start clears {} unacknowledged bytes that a crash left", self.torn_bytes)?;
        }
        write!(f, "no damage found")
    }
}
