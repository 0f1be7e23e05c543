//! One file of the log: a row of sectors, each with a checksum of its own.
//!
//! A crash leaves a sector old or new, never mixed. So a sector that is blank, or sound but from the
//! file's earlier life, was not written; one that is neither is damaged, even in the last batch.

use std::io::Write;
use std::ops::Range;

use crate::storage::disk::{Access, Directory, NamedFile};
use crate::storage::error::StorageError;
use crate::storage::staged::Staged;

pub const SECTOR: usize = 512;
const HEADER: usize = 16;
const PAYLOAD: usize = SECTOR - HEADER;
pub const PAGE: usize = 4096;

/// The bytes on disk of a batch of this length.
pub fn framed_length(length: usize) -> u64 {
    (length.div_ceil(PAYLOAD) * SECTOR) as u64
}

/// The file offset of byte `within` of the batch that starts at `batch`.
pub fn offset_of(batch: u64, within: usize) -> u64 {
    batch + (within / PAYLOAD * SECTOR + HEADER + within % PAYLOAD) as u64
}

/// The file offset at which the sector that holds `offset` starts.
pub fn sector_start(offset: u64) -> u64 {
    offset - offset % SECTOR as u64
}

pub enum Sector<'a> {
    /// Part of the batch of `length` bytes that starts at offset `batch`.
    Written {
        batch: u64,
        length: usize,
        payload: &'a [u8],
    },
    Unused,
    Garbled,
}

pub struct Segment {
    pub number: u32,
    pub file: NamedFile,
    /// How much can be written without growing the file.
    pub capacity: u64,
}

impl Segment {
    pub fn name(number: u32) -> String {
        format!("segment-{number:010}.wal")
    }

    pub fn number_in(name: &str) -> Option<u32> {
        let number = name.strip_prefix("segment-")?.strip_suffix(".wal")?.parse().ok()?;
        (name == Self::name(number)).then_some(number)
    }

    pub fn open(dir: &Directory, number: u32, access: Access) -> Result<Self, StorageError> {
        let file = dir.open(&Self::name(number), access)?;
        Ok(Self { number, capacity: sector_start(file.size()?), file })
    }

    /// Writes the file out in full, so that later syncs have no metadata to flush.
    pub fn create(dir: &Directory, number: u32, capacity: u64) -> Result<Self, StorageError> {
        let staged = Staged::create(dir)?;
        // Page by page: large writes leave large folios in the cache, which make each small sync dearer.
        staged.fill(|mut out| (0..capacity).step_by(PAGE).try_for_each(|_| out.write_all(&[0; PAGE])))?;
        Ok(Self { number, capacity, file: staged.publish(&Self::name(number))? })
    }

    /// Lays out a batch for writing at `offset`. Zeros fill the last page, or the kernel would read it first.
    pub fn frame(&self, offset: u64, batch: &[u8], out: &mut Vec<u8>) {
        let end = (offset + framed_length(batch.len())).next_multiple_of(PAGE as u64);
        out.clear();
        out.resize((end - offset) as usize, 0);
        let sectors = out.as_chunks_mut::<SECTOR>().0.iter_mut().zip((offset..).step_by(SECTOR));
        for (payload, (sector, at)) in batch.chunks(PAYLOAD).zip(sectors) {
            sector[4..8].copy_from_slice(&self.number.to_le_bytes());
            sector[8..12].copy_from_slice(&((offset / SECTOR as u64) as u32).to_le_bytes());
            sector[12..HEADER].copy_from_slice(&(batch.len() as u32).to_le_bytes());
            sector[HEADER..HEADER + payload.len()].copy_from_slice(payload);
            let checksum = checksum(at, sector);
            sector[..4].copy_from_slice(&checksum.to_le_bytes());
        }
    }

    /// Judges the sector that was read from `offset`.
    pub fn inspect<'a>(&self, offset: u64, sector: &'a [u8]) -> Sector<'a> {
        if sector == [0; SECTOR] {
            return Sector::Unused;
        }
        let word =
            |at: usize| u32::from_le_bytes([sector[at], sector[at + 1], sector[at + 2], sector[at + 3]]);
        if word(0) != checksum(offset, sector) || word(4) > self.number {
            return Sector::Garbled;
        }
        if word(4) < self.number {
            return Sector::Unused;
        }
        let batch = u64::from(word(8)) * SECTOR as u64;
        Sector::Written { batch, length: word(12) as usize, payload: &sector[HEADER..] }
    }

    /// Reads and checks the sectors under a span of file offsets.
    pub fn read(&self, span: Range<u64>) -> Result<Payloads, StorageError> {
        let start = sector_start(span.start);
        let sectors = self.file.read(start, (span.end.next_multiple_of(SECTOR as u64) - start) as usize)?;
        let mut bytes = Vec::with_capacity(sectors.len());
        for (sector, offset) in sectors.as_chunks::<SECTOR>().0.iter().zip((start..).step_by(SECTOR)) {
            let Sector::Written { payload, .. } = self.inspect(offset, sector) else {
                return Err(self.damaged(offset, "a sector is not as it was written"));
            };
            bytes.extend_from_slice(payload);
        }
        Ok(Payloads { start, bytes })
    }

    pub fn damaged(&self, offset: u64, problem: &str) -> StorageError {
        StorageError::damaged(&self.file.path, offset, problem)
    }
}

/// Seeded with the sector's position, so that a misdirected write fails it too.
fn checksum(offset: u64, sector: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial((offset / SECTOR as u64) as u32);
    hasher.update(&sector[4..]);
    hasher.finalize()
}

/// The payloads of neighbouring sectors, joined.
pub struct Payloads {
    start: u64,
    bytes: Vec<u8>,
}

impl Payloads {
    /// The payload bytes within a part of the span that was read.
    pub fn get(&self, span: &Range<u64>) -> &[u8] {
        let position = |offset: u64| {
            let offset = (offset - self.start) as usize;
            offset / SECTOR * PAYLOAD + (offset % SECTOR).saturating_sub(HEADER)
        };
        &self.bytes[position(span.start)..position(span.end)]
    }
}
