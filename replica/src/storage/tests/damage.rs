//! Damage is found and named, and never mistaken for a torn write.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proptest::prelude::*;

use super::simulated::SECTOR;
use super::*;

type Files = BTreeMap<PathBuf, Vec<u8>>;

fn segment(number: u32) -> PathBuf {
    format!("/log/segment-{number:010}.wal").into()
}

fn check(files: Files) -> Result<Verified, StorageError> {
    verify(Arc::new(SimulatedDisk::holding(files)), Path::new("/data"), Path::new("/log"))
}

/// A sealed segment, an open one that holds three batches of two sectors, and a spare.
async fn member() -> (Files, Kept) {
    let disk = SimulatedDisk::default();
    let mut storage = open_tiny(&disk).unwrap();
    storage.dir.write("value", &3_u64).unwrap();
    write_snapshot(&storage, 1).unwrap();
    wait_until(|| disk.image().files().contains_key(&segment(2)));
    drop(storage);
    storage = open_tiny(&disk).unwrap();
    for index in 0..6 {
        storage.log.blocking_append([entry(1, index, 600)]).await.unwrap();
    }
    wait_until(|| disk.image().files().contains_key(&segment(3)));
    let kept = Kept::by(&mut storage).await.unwrap();
    drop(storage);
    (disk.image().files(), kept)
}

#[tokio::test]
async fn a_flipped_bit_is_found_wherever_it_could_matter() {
    let (sound, kept) = member().await;
    for (path, bytes) in sound.iter().filter(|(path, _)| path.extension().unwrap() != "lock") {
        let in_use = match path.extension().unwrap() == "wal" {
            true => bytes.chunks(SECTOR).take_while(|sector| sector != &[0; SECTOR]).count() * SECTOR,
            false => bytes.len(),
        };
        // Every byte in use, and a sample of the unused space.
        for position in (0..in_use).chain((in_use..bytes.len()).step_by(301)) {
            let mut files = sound.clone();
            files.get_mut(path).unwrap()[position] ^= 1 << (position % 8);
            match check(files.clone()) {
                Ok(_) => {
                    assert!(position >= in_use, "byte {position} of {path:?} went unnoticed");
                    assert_eq!(Kept::on(&SimulatedDisk::holding(files)).await.unwrap(), kept);
                }
                Err(StorageError::Damaged { file, offset, .. }) => {
                    assert_eq!(&file, path);
                    assert!((offset..offset + SECTOR as u64).contains(&(position as u64)));
                    if position % 37 == 0 {
                        assert!(Kept::on(&SimulatedDisk::holding(files)).await.is_err());
                    }
                }
                Err(StorageError::WrongKind { file, .. }) => assert!(&file == path && position < 6),
                Err(other) => panic!("{other}"),
            }
        }
    }
}

#[tokio::test]
async fn a_lost_sector_is_a_torn_write_only_in_the_last_batch() {
    let (sound, kept) = member().await;
    for (number, sector) in (0..7).map(|sector| (1, sector)).chain((0..6).map(|sector| (2, sector))) {
        let mut files = sound.clone();
        files.get_mut(&segment(number)).unwrap()[sector * SECTOR..][..SECTOR].fill(0);
        let found = Kept::on(&SimulatedDisk::holding(files.clone())).await;
        if number == 2 && sector >= 4 {
            assert_eq!(found.unwrap().entries, kept.entries[..5]);
            assert_eq!(check(files).unwrap().torn_bytes, SECTOR as u64);
        } else {
            let Err(StorageError::Damaged { file, offset, .. }) = found else { panic!("sector {sector}") };
            assert_eq!((file, offset), (segment(number), (sector * SECTOR) as u64));
        }
    }
}

#[tokio::test]
async fn missing_and_shortened_segments_are_refused() {
    let (sound, _) = member().await;
    for lost in [&[1][..], &[2], &[1, 2], &[2, 3], &[1, 2, 3]] {
        let mut files = sound.clone();
        files.retain(|path, _| !lost.iter().any(|number| *path == segment(*number)));
        let refusal = open_tiny(&SimulatedDisk::holding(files)).err();
        assert!(matches!(refusal, Some(StorageError::Missing { .. })), "{lost:?}: {refusal:?}");
    }
    for (number, length) in [(1, 0), (1, 2048), (2, 0), (2, 1024), (2, 4096)] {
        let mut files = sound.clone();
        files.get_mut(&segment(number)).unwrap().truncate(length);
        assert!(matches!(check(files), Err(StorageError::Damaged { file, .. }) if file == segment(number)));
    }
}

#[tokio::test]
async fn a_log_truncated_to_nothing_does_not_miss_its_first_segment() {
    let disk = SimulatedDisk::holding(member().await.0);
    open_tiny(&disk).unwrap().log.truncate_after(None).await.unwrap();
    assert!(!disk.image().files().contains_key(&segment(1)));
    assert_eq!(Kept::on(&disk).await.unwrap().entries, []);
}

#[tokio::test]
async fn damage_after_the_start_is_not_served() {
    let disk = SimulatedDisk::holding(member().await.0);
    let mut log = open_tiny(&disk).unwrap().log;
    disk.open(&segment(1), Access::Write).unwrap().write_all_at(b"rot", 1300).unwrap();
    let error = log.try_get_log_entries(..).await.unwrap_err().to_string();
    assert!(error.contains("segment-0000000001.wal is damaged at offset 1024"), "{error}");
}

fn read_all(bytes: &[u8], kind: FileKind) -> Result<Vec<String>, StorageError> {
    let mut reader = RecordReader::new(bytes, kind, "backup")?;
    std::iter::from_fn(|| reader.read().transpose()).collect()
}

#[test]
fn a_stream_of_another_kind_or_a_later_version_is_named_as_such() {
    let mut bytes = RecordWriter::new(Vec::new(), FileKind::Backup, 2).unwrap().finish().unwrap();
    assert!(matches!(read_all(&bytes, FileKind::Snapshot), Err(StorageError::WrongKind { .. })));
    bytes[7] += 1;
    let checksum = crc32fast::hash(&bytes[..8]);
    bytes[8..12].copy_from_slice(&checksum.to_le_bytes());
    assert!(matches!(read_all(&bytes, FileKind::Backup), Err(StorageError::Version { version: 3, .. })));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_stream_reads_back_only_when_whole(
        lengths in prop::collection::vec(0..100_000_usize, 0..6),
        place: prop::sample::Index,
    ) {
        let records: Vec<_> = lengths.iter().map(|length| "x".repeat(*length)).collect();
        let mut writer = RecordWriter::new(Vec::new(), FileKind::Backup, 2).unwrap();
        records.iter().for_each(|record| writer.push(record).unwrap());
        let bytes = writer.finish().unwrap();
        prop_assert!(read_all(&bytes, FileKind::Backup).unwrap() == records);

        let place = place.index(bytes.len());
        let mut flipped = bytes.clone();
        flipped[place] ^= 0x10;
        let unmarked = &bytes[..bytes.len() - 8];
        let extended = [bytes.as_slice(), &[0]].concat();
        for spoiled in [&bytes[..place], unmarked, &flipped, &extended] {
            prop_assert!(read_all(spoiled, FileKind::Backup).is_err());
        }
    }
}
