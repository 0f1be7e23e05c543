//! A stream of records in checksummed blocks: the format of snapshots, backups and small values.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::StorageError;
use super::format::{FIRST_FORMAT, NEWEST_FORMAT};

const MAGIC: &[u8; 6] = b"latchd";
/// A block is closed once it has this many bytes. It always holds whole records.
const BLOCK_BYTES: usize = 128 << 10;
/// Far above the largest record, which is a session's results: 64 MiB, or 300 MiB in cluster version 1.
const MAX_BLOCK_BYTES: usize = 1 << 30;
const BLOCK_HEADER: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FileKind {
    Snapshot = b'S',
    Backup = b'B',
    /// One small value.
    State = b'V',
}

impl FileKind {
    fn name(self) -> &'static str {
        match self {
            Self::Snapshot => "snapshot",
            Self::Backup => "backup",
            Self::State => "state file",
        }
    }
}

/// Appends a value's length and encoding, or nothing if it fails.
pub(super) fn push_record<T: Serialize>(out: &mut Vec<u8>, record: &T) -> io::Result<()> {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    let length = postcard::to_io(record, &mut *out)
        .map_err(io::Error::other)
        .and_then(|out| u32::try_from(out.len() - start - 4).map_err(io::Error::other))
        .inspect_err(|_| out.truncate(start))?;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

/// Takes what `push_record` wrote off the front of `bytes`.
pub(super) fn take_record<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (record, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some(record)
}

/// Each checksum continues the one before, so blocks cannot be dropped, repeated or swapped.
fn chain(previous: u32, block: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(previous);
    hasher.update(&(block.len() as u32).to_le_bytes());
    hasher.update(block);
    hasher.finalize()
}

pub struct RecordWriter<W> {
    out: W,
    /// Room for the block's header, then its records.
    block: Vec<u8>,
    checksum: u32,
}

impl<W: Write> RecordWriter<W> {
    pub fn new(mut out: W, kind: FileKind, format: u8) -> io::Result<Self> {
        let header = [MAGIC.as_slice(), &[kind as u8, format]].concat();
        let checksum = crc32fast::hash(&header);
        out.write_all(&[header.as_slice(), &checksum.to_le_bytes()].concat())?;
        Ok(Self { out, block: vec![0; BLOCK_HEADER], checksum })
    }

    pub fn push<T: Serialize>(&mut self, record: &T) -> io::Result<()> {
        push_record(&mut self.block, record)?;
        if self.block.len() >= BLOCK_BYTES {
            self.write_block()?;
        }
        Ok(())
    }

    /// Writes the end marker, without which a reader refuses the stream.
    pub fn finish(mut self) -> io::Result<W> {
        if self.block.len() > BLOCK_HEADER {
            self.write_block()?;
        }
        self.write_block()?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn write_block(&mut self) -> io::Result<()> {
        let (header, records) = self.block.split_at_mut(BLOCK_HEADER);
        if records.len() > MAX_BLOCK_BYTES {
            return Err(io::Error::other(format!("a record is over the limit of {MAX_BLOCK_BYTES} bytes")));
        }
        self.checksum = chain(self.checksum, records);
        header[..4].copy_from_slice(&(records.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&self.checksum.to_le_bytes());
        self.out.write_all(&self.block)?;
        self.block.truncate(BLOCK_HEADER);
        Ok(())
    }
}

pub struct RecordReader<R> {
    input: R,
    name: PathBuf,
    /// How much of the input has been read.
    offset: u64,
    block: Vec<u8>,
    /// How many bytes at the block's end are still to be handed out.
    unread: usize,
    checksum: u32,
    ended: bool,
}

impl<R: Read> RecordReader<R> {
    /// `name` is what errors call the input.
    pub fn new(input: R, kind: FileKind, name: &str) -> Result<Self, StorageError> {
        let name = PathBuf::from(name);
        let mut reader =
            Self { input, name, offset: 0, block: Vec::new(), unread: 0, checksum: 0, ended: false };
        let wrong_kind = |file| StorageError::WrongKind { file, expected: kind.name() };
        reader.read_up_to(MAGIC.len())?;
        if reader.block != MAGIC {
            return Err(wrong_kind(reader.name));
        }
        let [found, version] = reader.read_array()?;
        reader.checksum = u32::from_le_bytes(reader.read_array()?);
        if reader.checksum != crc32fast::hash(&[MAGIC.as_slice(), &[found, version]].concat()) {
            return Err(StorageError::damaged(&reader.name, 0, "the header fails its checksum"));
        }
        if found != kind as u8 {
            return Err(wrong_kind(reader.name));
        }
        if !(FIRST_FORMAT..=NEWEST_FORMAT).contains(&version) {
            return Err(StorageError::Version { file: reader.name, version });
        }
        Ok(reader)
    }

    /// The next record; `None` only at a verified end marker.
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<Option<T>, StorageError> {
        if self.unread == 0 && !self.ended {
            self.read_block()?;
        }
        if self.ended {
            return Ok(None);
        }
        let offset = self.offset - self.unread as u64;
        let mut rest = &self.block[self.block.len() - self.unread..];
        let record = take_record(&mut rest).and_then(|record| postcard::from_bytes(record).ok());
        self.unread = rest.len();
        record.map(Some).ok_or_else(|| StorageError::damaged(&self.name, offset, "a record does not decode"))
    }

    /// The next record, which the format says is there.
    pub(super) fn require<T: DeserializeOwned>(&mut self) -> Result<T, StorageError> {
        self.read()?.ok_or_else(|| StorageError::damaged(&self.name, self.offset, "a record is missing"))
    }

    /// Checks all that is left, up to the end marker.
    pub(super) fn check_rest(mut self) -> Result<(), StorageError> {
        while self.read::<()>()?.is_some() {}
        Ok(())
    }

    fn read_block(&mut self) -> Result<(), StorageError> {
        let start = self.offset;
        let length = u32::from_le_bytes(self.read_array()?) as usize;
        let checksum = u32::from_le_bytes(self.read_array()?);
        if length > MAX_BLOCK_BYTES {
            return Err(StorageError::damaged(&self.name, start, "a block has an impossible length"));
        }
        if self.read_up_to(length)? < length {
            return Err(StorageError::damaged(&self.name, start, "the file ends inside this block"));
        }
        if checksum != chain(self.checksum, &self.block) {
            return Err(StorageError::damaged(&self.name, start, "a block fails its checksum"));
        }
        if length == 0 && self.read_up_to(1)? > 0 {
            return Err(StorageError::damaged(&self.name, self.offset - 1, "bytes follow the end marker"));
        }
        self.checksum = checksum;
        self.unread = length;
        self.ended = length == 0;
        Ok(())
    }

    fn read_array<const N: usize>(&mut self) -> Result<[u8; N], StorageError> {
        self.read_up_to(N)?;
        <[u8; N]>::try_from(self.block.as_slice())
            .map_err(|_| StorageError::damaged(&self.name, self.offset, "the file is cut short"))
    }

    /// The buffer grows with what arrives, so a false length allocates nothing.
    fn read_up_to(&mut self, length: usize) -> Result<usize, StorageError> {
        self.block.clear();
        let mut input = self.input.by_ref().take(length as u64);
        let read = input.read_to_end(&mut self.block).map_err(StorageError::io("read", &self.name))?;
        self.offset += read as u64;
        Ok(read)
    }
}
