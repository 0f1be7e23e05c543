//! Full disks, failing disks and sustained load.

use openraft::storage::IOFlushed;
use openraft::type_config::TypeConfigExt;
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::*;
use crate::raft_types::Types;

fn segments(disk: &SimulatedDisk) -> Vec<String> {
    let mut names = disk.list(Path::new("/log")).unwrap();
    names.retain(|name| name.ends_with(".wal"));
    names
}

/// A log that has one spare ready, on a disk that has just filled up.
fn filled() -> (SimulatedDisk, Storage) {
    let disk = SimulatedDisk::default();
    let storage = open_tiny(&disk).unwrap();
    wait_until(|| segments(&disk).len() == 2);
    drop(storage);
    disk.machine().full = true;
    let storage = open_tiny(&disk).unwrap();
    (disk, storage)
}

#[tokio::test]
async fn a_full_disk_is_announced_while_there_is_still_a_segment_to_write_to() {
    let (disk, mut storage) = filled();
    assert!(storage.log.has_room());
    for index in 0..5 {
        storage.log.blocking_append([entry(1, index, 600)]).await.unwrap();
    }
    wait_until(|| !storage.log.has_room());
    storage.log.save_vote(&Vote::new(2, 1)).await.unwrap();
    assert!(matches!(write_snapshot(&storage, 1), Err(StorageError::Full { .. })));
    assert!(matches!(storage.dir.write("value", &1), Err(StorageError::Full { .. })));
    assert!(!disk.list(Path::new("/data")).unwrap().iter().any(|name| name.ends_with(".tmp")));

    disk.machine().full = false;
    wait_until(|| storage.log.has_room());
    write_snapshot(&storage, 1).unwrap();
    drop(storage);
    assert_eq!(Kept::on(&disk).await.unwrap().entries.len(), 5);
}

#[tokio::test]
async fn an_append_that_does_not_fit_waits_for_room() {
    let (disk, mut storage) = filled();
    let (done, mut durable) = Types::oneshot();
    storage.log.append([entry(1, 0, 50_000)], IOFlushed::signal(done)).await.unwrap();
    assert_eq!(storage.log.try_get_log_entries(..).await.unwrap().len(), 1);
    wait_until(|| !storage.log.has_room());
    assert!(futures_util::FutureExt::now_or_never(&mut durable).is_none());

    disk.machine().full = false;
    durable.await.unwrap().unwrap();
    assert!(storage.log.has_room());
    drop(storage);
    assert!(Kept::on(&disk).await.unwrap().entries == [entry(1, 0, 50_000)]);
}

#[tokio::test]
async fn a_failed_sync_is_final_and_a_restart_does_not_trust_the_cache() {
    let (disk, mut storage) = filled();
    disk.machine().failing_syncs = true;
    let error = storage.log.blocking_append([entry(1, 0, 10)]).await.unwrap_err().to_string();
    assert!(error.contains("cannot sync /log/segment-0000000001.wal"), "{error}");
    disk.machine().failing_syncs = false;
    assert!(storage.log.blocking_append([entry(1, 1, 10)]).await.is_err());
    assert!(storage.log.save_vote(&Vote::new(2, 1)).await.is_err());
    drop(storage);

    let restarted = Kept::on(&disk).await.unwrap();
    let after_power_cut = disk.image().after_power_cut(&mut StdRng::seed_from_u64(0));
    assert_eq!(Kept::on(&after_power_cut).await.unwrap(), restarted);
}

#[tokio::test]
async fn a_batch_costs_one_write_and_one_sync_and_the_commit_mark_nothing() {
    let (disk, mut storage) = filled();
    disk.take_moments();
    storage.log.save_committed(Some(log_id(1, 0))).await.unwrap();
    storage.log.blocking_append((0..10).map(|index| entry(1, index, 100))).await.unwrap();
    drop(storage);
    assert_eq!(disk.take_moments().len(), 2);
}

#[tokio::test]
async fn purged_segments_are_reused_so_the_log_goes_on_without_new_space() {
    let (disk, storage) = filled();
    drop(storage);
    let mut next = 0;
    for round in 0..12 {
        // Closing waits for the spares' thread, so each round begins with what the last one freed.
        let mut log = open_tiny(&disk).unwrap().log;
        for _ in 0..4 {
            log.blocking_append([entry(1, next, 600)]).await.unwrap();
            next += 1;
        }
        log.purge(log_id(1, next - 2)).await.unwrap();
        if round == 0 {
            // The first segment is too small to keep: let one of full size replace it.
            disk.machine().full = false;
            wait_until(|| segments(&disk).contains(&"segment-0000000003.wal".to_owned()));
            drop(log);
            disk.machine().full = true;
        }
    }
    assert_eq!(segments(&disk).len(), 2);
    assert!(segments(&disk)[0].as_str() > "segment-0000000005.wal");
    assert!(Kept::on(&disk).await.unwrap().entries == [entry(1, next - 1, 600)]);
}
