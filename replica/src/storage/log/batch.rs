//! What one write to the log says.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::index::Place;
use super::segment::{Segment, offset_of};
use crate::raft_types::{Entry, LogId, Vote};
use crate::storage::error::StorageError;
use crate::storage::format::FIRST_FORMAT;
use crate::storage::records::{push_record, take_record};

/// All of the log's state but its entries. Every batch repeats it, so no old segment is kept for it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HardState {
    pub vote: Option<Vote>,
    pub committed: Option<LogId>,
    pub purged: Option<LogId>,
    /// The last entry, or `purged` if there is none.
    pub last: Option<LogId>,
    /// The indexes of the entries.
    pub live: Range<u64>,
}

#[derive(Serialize, Deserialize)]
pub enum Head {
    /// The entries that follow replace all from index `from` on.
    Change { hard_state: HardState, from: u64 },
    /// The log goes on in the next segment, which exists.
    Seal,
}

/// A version byte, the head, and the entries.
#[derive(Default)]
pub struct Encoded {
    pub bytes: Vec<u8>,
}

impl Encoded {
    pub fn fill(&mut self, head: &Head, entries: &[Entry]) -> io::Result<()> {
        self.bytes.clear();
        self.bytes.push(FIRST_FORMAT);
        // Room for the segment's capacity, which is known only once the batch's size has chosen the segment.
        self.bytes.extend_from_slice(&[0; 8]);
        push_record(&mut self.bytes, head)?;
        entries.iter().try_for_each(|entry| push_record(&mut self.bytes, entry))?;
        u32::try_from(self.bytes.len()).map(drop).map_err(|_| io::Error::other("a batch is over 4 GiB"))
    }

    /// Notes how long the file is, so that recovery can tell if it was cut short.
    pub fn address_to(&mut self, segment: &Segment) {
        self.bytes[1..9].copy_from_slice(&segment.capacity.to_le_bytes());
    }

    /// The head and the entries' places, given that the batch lies at `offset`.
    pub fn parse(&self, segment: &Arc<Segment>, offset: u64) -> Result<(Head, Vec<Place>), StorageError> {
        let malformed = || segment.damaged(offset, "a batch does not decode");
        let (&version, rest) = self.bytes.split_first().ok_or_else(malformed)?;
        if version != FIRST_FORMAT {
            return Err(StorageError::Version { file: segment.file.path.clone(), version });
        }
        let (capacity, mut rest) = rest.split_first_chunk().ok_or_else(malformed)?;
        if segment.capacity < u64::from_le_bytes(*capacity) {
            return Err(segment.damaged(segment.capacity, "the file is cut short"));
        }
        let head = take_record(&mut rest).and_then(|head| postcard::from_bytes(head).ok());
        let mut places = Vec::new();
        while !rest.is_empty() {
            let length =
                take_record(&mut rest).filter(|entry| !entry.is_empty()).ok_or_else(malformed)?.len();
            let end = self.bytes.len() - rest.len();
            let span = offset_of(offset, end - length)..offset_of(offset, end - 1) + 1;
            places.push(Place { segment: segment.clone(), span });
        }
        Ok((head.ok_or_else(malformed)?, places))
    }
}
