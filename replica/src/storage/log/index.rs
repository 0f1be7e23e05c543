//! Where on disk each entry lies.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::segment::Segment;
use crate::raft_types::Entry;
use crate::storage::error::StorageError;

/// The most that one read fetches, unless a single entry is longer.
const READ_SPAN: u64 = 1 << 20;

/// Holding one keeps its segment from being recycled.
#[derive(Clone)]
pub struct Place {
    pub segment: Arc<Segment>,
    pub span: Range<u64>,
}

#[derive(Default)]
pub struct Index {
    first: u64,
    places: VecDeque<Place>,
}

impl Index {
    pub fn range(&self) -> Range<u64> {
        self.first..self.first + self.places.len() as u64
    }

    pub fn get(&self, index: u64) -> Option<&Place> {
        self.places.get(index.checked_sub(self.first)? as usize)
    }

    pub fn oldest_segment(&self) -> Option<u32> {
        self.places.front().map(|place| place.segment.number)
    }

    /// Follows one batch: forgets what lies before `live`, and puts `places` at `from`.
    pub fn apply(&mut self, live: &Range<u64>, from: u64, places: Vec<Place>) {
        self.places.truncate(from.saturating_sub(self.first) as usize);
        let purged = live.start.saturating_sub(self.first).min(self.places.len() as u64);
        self.places.drain(..purged as usize);
        self.first += purged;
        if self.range().end != from {
            // Nothing before a hole is usable. Recovery refuses a log that ends up short of `live`.
            self.places.clear();
            self.first = from;
        }
        self.places.extend(places);
    }
}

/// Reads entries back, neighbours in one read. It blocks.
pub fn load(mut places: &[Place]) -> Result<Vec<Entry>, StorageError> {
    let mut entries = Vec::with_capacity(places.len());
    while let Some((Place { segment, span }, others)) = places.split_first() {
        let near =
            |other: &&Place| Arc::ptr_eq(&other.segment, segment) && other.span.end - span.start <= READ_SPAN;
        let (run, rest) = places.split_at(1 + others.iter().take_while(near).count());
        let payloads = segment.read(span.start..run[run.len() - 1].span.end)?;
        for place in run {
            let entry = postcard::from_bytes(payloads.get(&place.span));
            entries.push(entry.map_err(|_| segment.damaged(place.span.start, "an entry does not decode"))?);
        }
        places = rest;
    }
    Ok(entries)
}
