//! Storage on real files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;

use futures_util::TryStreamExt;
use openraft::BasicNode;
use tempfile::TempDir;

use super::*;
use crate::raft_types::{Membership, StoredMembership};

fn fresh() -> (TempDir, Config) {
    let root = tempfile::tempdir().unwrap();
    let config = config(&root.path().join("données 数据"));
    (root, config)
}

fn open(config: &Config) -> Storage {
    Storage::open(Arc::new(OsDisk), config).unwrap()
}

fn refusal(config: &Config) -> StorageError {
    Storage::open(Arc::new(OsDisk), config).err().expect("it opened")
}

fn check(config: &Config) -> Result<Verified, StorageError> {
    verify(Arc::new(OsDisk), &config.data_dir, &config.log_dir)
}

async fn used(config: &Config) {
    open(config).log.blocking_append([entry(1, 0, 10)]).await.unwrap();
}

#[tokio::test]
async fn everything_survives_a_restart() {
    let (_root, config) = fresh();
    let nodes = BTreeMap::from([(1, BasicNode::new("a:1"))]);
    let membership = Membership::new(vec![BTreeSet::from([1])], nodes).unwrap();
    let meta = SnapshotMeta { last_membership: StoredMembership::new(None, membership.clone()), ..meta(41) };
    let entries = vec![
        Entry { log_id: log_id(1, 42), payload: EntryPayload::Membership(membership) },
        Entry { log_id: log_id(1, 43), payload: EntryPayload::Blank },
        entry(2, 44, 1000),
    ];
    let mut storage = open(&config);
    storage.dir.write("cluster", &"blue").unwrap();
    storage.snapshots.write(&meta, 1, |records| records.push(&"tree")).unwrap();
    storage.log.purge(log_id(1, 41)).await.unwrap();
    storage.log.save_vote(&Vote::new_committed(2, 1)).await.unwrap();
    storage.log.blocking_append(entries[..2].to_vec()).await.unwrap();
    storage.log.save_committed(Some(log_id(1, 43))).await.unwrap();
    storage.log.blocking_append(entries[2..].to_vec()).await.unwrap();
    let appended = storage.log.appended_bytes();
    drop(storage);

    let report = check(&config).unwrap();
    assert_eq!((report.entries, report.snapshot_index, report.torn_bytes), (Some(42..=44), Some(41), 0));
    let Storage { mut log, snapshots, dir } = open(&config);
    assert_eq!(log.try_get_log_entries(..).await.unwrap(), entries);
    assert_eq!(log.read_vote().await.unwrap(), Some(Vote::new_committed(2, 1)));
    assert_eq!(log.read_committed().await.unwrap(), Some(log_id(1, 43)));
    assert_eq!(log.appended_bytes(), appended);
    assert_eq!(dir.read::<String>("cluster").unwrap().unwrap(), "blue");
    assert_eq!(dir.read::<String>("absent").unwrap(), None);
    let snapshot = snapshots.latest().unwrap().unwrap();
    assert_eq!(snapshot.meta(), &meta);
    assert_eq!(snapshot.records().unwrap().read::<String>().unwrap().unwrap(), "tree");
    assert_eq!(fs::metadata(&config.log_dir).unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn large_entries_come_back_from_disk_in_bounded_steps() {
    let (_root, config) = fresh();
    let sizes = [8 << 20, 900_000, 900_000, 900_000, 10];
    let entries: Vec<_> = sizes.into_iter().zip(0..).map(|(bytes, index)| entry(1, index, bytes)).collect();
    let mut log = open(&config).log;
    for entry in &entries {
        log.blocking_append([entry.clone()]).await.unwrap();
    }
    for _ in 0..2 {
        assert!(log.limited_get_log_entries(0, 5).await.unwrap() == entries[..1]);
        assert!(log.limited_get_log_entries(1, 5).await.unwrap() == entries[1..3]);
        assert!(log.entries_stream(..).await.try_collect::<Vec<_>>().await.unwrap() == entries);
        drop(log);
        log = open(&config).log;
    }
}

#[test]
fn a_directory_is_refused_until_its_last_user_is_gone() {
    let (_root, config) = fresh();
    let config = Config { log_dir: config.data_dir.clone(), ..config };
    let Storage { dir, log, snapshots } = open(&config);
    drop((log, snapshots));
    let message = refusal(&config).to_string();
    assert!(message.contains("数据") && message.contains(&std::process::id().to_string()), "{message}");
    assert!(matches!(check(&config), Err(StorageError::Locked { .. })));
    drop(dir);
    open(&config);
}

#[test]
fn foreign_files_are_left_alone_but_zookeepers_data_is_refused() {
    let (_root, config) = fresh();
    for dir in ["lost+found", "version-2"] {
        fs::create_dir_all(config.data_dir.join(dir)).unwrap();
    }
    let foreign = ["myid", "latchd-notes.tmp", "snapshot-old.snap"].map(|name| config.data_dir.join(name));
    foreign.iter().for_each(|file| fs::write(file, "1").unwrap());
    assert!(open(&config).snapshots.latest().unwrap().is_none());
    assert!(foreign.iter().all(|file| file.exists()));
    fs::write(config.data_dir.join("version-2/snapshot.0"), "ZKSN").unwrap();
    assert!(matches!(refusal(&config), StorageError::ZooKeeperData { .. }));
}

#[tokio::test]
async fn a_lost_or_swapped_directory_is_refused() {
    let (root, ours) = fresh();
    let (_other, theirs) = fresh();
    used(&ours).await;
    used(&theirs).await;
    let empty = root.path().join("empty");
    for wrong in [
        Config { log_dir: theirs.log_dir.clone(), ..ours.clone() },
        Config { log_dir: empty.clone(), ..ours.clone() },
        Config { data_dir: empty.clone(), ..ours.clone() },
    ] {
        assert!(matches!(refusal(&wrong), StorageError::Mismatched { .. }));
        assert!(matches!(check(&wrong), Err(StorageError::Mismatched { .. })));
    }
    open(&ours);
    assert!(matches!(check(&config(&empty)), Err(StorageError::WrongKind { .. })));
}

#[tokio::test]
async fn verify_misses_the_snapshot_that_a_purged_log_needs() {
    let (_root, config) = fresh();
    open(&config).log.purge(log_id(1, 9)).await.unwrap();
    assert!(matches!(check(&config), Err(StorageError::Missing { .. })));
}

#[test]
fn old_snapshots_are_pruned_and_stay_readable_while_open() {
    let (_root, config) = fresh();
    let storage = open(&config);
    let oldest = write_snapshot(&storage, 9).unwrap();
    for index in [10, 100] {
        write_snapshot(&storage, index).unwrap();
    }
    assert_eq!(storage.snapshots.latest().unwrap().unwrap().meta(), &meta(100));
    assert_eq!(oldest.records().unwrap().read().unwrap(), Some(9_u64));
    let names = OsDisk.list(&config.data_dir).unwrap();
    assert_eq!(names.iter().filter(|name| name.ends_with(".snap")).count(), config.snapshots_kept);
}

#[test]
fn a_received_snapshot_counts_only_when_whole_and_adopted() {
    let (_a, sender) = fresh();
    let (_b, config) = fresh();
    let mut bytes = Vec::new();
    write_snapshot(&open(&sender), 5).unwrap().bytes().unwrap().read_to_end(&mut bytes).unwrap();
    let snapshots = open(&config).snapshots;
    let before = OsDisk.list(&config.data_dir).unwrap();
    assert!(matches!(receive(&snapshots, &bytes[..bytes.len() - 1]), Err(StorageError::Damaged { .. })));
    drop(receive(&snapshots, bytes.as_slice()).unwrap());
    assert_eq!(OsDisk.list(&config.data_dir).unwrap().len(), before.len());

    let received = receive(&snapshots, bytes.as_slice()).unwrap();
    assert!(snapshots.latest().unwrap().is_none());
    snapshots.adopt(&received).unwrap();
    drop(received);
    assert_eq!(snapshots.latest().unwrap().unwrap().records().unwrap().read().unwrap(), Some(5_u64));
}
