//! latchd's files, read and written from `docs/storage.md` alone, with checksums that hold whatever
//! the contents.

use std::fs;
use std::path::{Path, PathBuf};

const HEADER: usize = 12;
const SECTOR: usize = 512;
const SECTOR_HEADER: usize = 16;

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap())
}

fn checksum(seed: u32, parts: &[&[u8]]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(seed);
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize()
}

/// In order of name.
pub fn files_ending(directory: &Path, suffix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(directory).unwrap().map(|file| file.unwrap().path());
    let mut files: Vec<_> = all.filter(|path| path.to_str().unwrap().ends_with(suffix)).collect();
    files.sort();
    files
}

pub fn copy_files(from: &Path, to: &Path) {
    for file in files_ending(from, "") {
        fs::copy(&file, to.join(file.file_name().unwrap())).unwrap();
    }
}

/// The records of a snapshot or a backup.
pub fn records(file: &[u8]) -> Vec<u8> {
    let (mut rest, mut records) = (&file[HEADER..], Vec::new());
    while !rest.is_empty() {
        let (block, after) = rest[8..].split_at(word(rest, 0) as usize);
        records.extend(block);
        rest = after;
    }
    records
}

/// The same kind of file, with other records.
pub fn with_records(file: &[u8], records: &[u8]) -> Vec<u8> {
    let (mut out, mut sum) = (file[..HEADER].to_vec(), word(file, HEADER - 4));
    for block in [records, &[]] {
        let length = (block.len() as u32).to_le_bytes();
        sum = checksum(sum, &[&length, block]);
        out.extend([&length, &sum.to_le_bytes(), block].concat());
    }
    out
}

pub fn batches(segment: &[u8]) -> Vec<Vec<u8>> {
    let written: Vec<_> = segment.chunks(SECTOR).take_while(|sector| word(sector, 4) != 0).collect();
    let join = |sectors: &[&[u8]]| {
        let payload = sectors.iter().flat_map(|sector| &sector[SECTOR_HEADER..]);
        payload.copied().take(word(sectors[0], 12) as usize).collect()
    };
    written.chunk_by(|a, b| word(a, 8) == word(b, 8)).map(join).collect()
}

/// The start of the log's first segment.
pub fn segment_of<'a>(batches: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut out = Vec::new();
    for batch in batches {
        let header = [1, out.len() / SECTOR, batch.len()].map(|field| (field as u32).to_le_bytes());
        for payload in batch.chunks(SECTOR - SECTOR_HEADER) {
            let mut rest = [header.as_flattened(), payload].concat();
            rest.resize(SECTOR - 4, 0);
            out.extend(checksum((out.len() / SECTOR) as u32, &[&rest]).to_le_bytes());
            out.extend(rest);
        }
    }
    out
}
