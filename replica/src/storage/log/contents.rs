//! The log as Raft sees it: what is on disk, plus what is on its way there. No I/O happens here.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use openraft::EntryPayload;

use super::batch::{HardState, Head};
use super::index::{Index, Place};
use crate::raft_types::{Entry, LogId};

pub struct Contents {
    pub hard_state: HardState,
    /// The newest entries, among them all that are not yet on disk.
    tail: VecDeque<Entry>,
    tail_bytes: u64,
    /// The first index that the writer has not taken.
    untaken: u64,
    index: Index,
}

/// A run of entries: first those to be read from disk, then those that were in memory.
#[derive(Default)]
pub struct Found {
    pub places: Vec<Place>,
    pub entries: Vec<Entry>,
}

/// About what an entry takes, in memory or encoded.
fn weight(entry: &Entry) -> u64 {
    let commands = match &entry.payload {
        EntryPayload::Normal(batch) => batch.commands.len(),
        EntryPayload::Blank | EntryPayload::Membership(_) => 0,
    };
    (size_of::<Entry>() + commands) as u64
}

impl Contents {
    pub fn new(hard_state: HardState, index: Index) -> Self {
        Self { untaken: hard_state.live.end, hard_state, tail: VecDeque::new(), tail_bytes: 0, index }
    }

    pub fn tail_bytes(&self) -> u64 {
        self.tail_bytes
    }

    fn tail_start(&self) -> u64 {
        self.hard_state.live.end - self.tail.len() as u64
    }

    pub fn append(&mut self, entry: Entry) -> io::Result<()> {
        let index = entry.log_id.index;
        if self.hard_state.last.is_none() {
            self.restart_at(index);
        }
        if index != self.hard_state.live.end {
            let next = self.hard_state.live.end;
            return Err(io::Error::other(format!("entry {index} was appended where entry {next} belongs")));
        }
        self.hard_state.live.end += 1;
        self.hard_state.last = Some(entry.log_id);
        self.tail_bytes += weight(&entry);
        self.tail.push_back(entry);
        Ok(())
    }

    pub fn truncate_after(&mut self, last: Option<LogId>) {
        let end = last.map_or(0, |last| last.index + 1).max(self.hard_state.live.start);
        if end >= self.hard_state.live.end {
            return;
        }
        let kept = end.saturating_sub(self.tail_start()) as usize;
        self.tail_bytes -= self.tail.drain(kept..).map(|entry| weight(&entry)).sum::<u64>();
        self.hard_state.live.end = end;
        self.hard_state.last = if self.hard_state.live.is_empty() { self.hard_state.purged } else { last };
        self.untaken = self.untaken.min(end);
    }

    pub fn purge(&mut self, upto: LogId) {
        if self.hard_state.purged.is_some_and(|purged| purged.index >= upto.index) {
            return;
        }
        let start = upto.index + 1;
        self.evict(start, 0);
        self.hard_state.purged = Some(upto);
        if start >= self.hard_state.live.end || self.hard_state.live.is_empty() {
            self.restart_at(start);
            self.hard_state.last = Some(upto);
        } else {
            self.hard_state.live.start = self.hard_state.live.start.max(start);
            self.untaken = self.untaken.max(start);
        }
    }

    fn restart_at(&mut self, index: u64) {
        self.hard_state.live = index..index;
        self.untaken = index;
    }

    /// Drops entries before index `end` from memory, until only `budget` bytes are left.
    fn evict(&mut self, end: u64, budget: u64) {
        while self.tail_bytes > budget
            && let Some(entry) = self.tail.pop_front_if(|entry| entry.log_id.index < end)
        {
            self.tail_bytes -= weight(&entry);
        }
    }

    /// Hands the writer all that changed since it last asked.
    pub fn take_change(&mut self, entries: &mut Vec<Entry>) -> Head {
        let from = std::mem::replace(&mut self.untaken, self.hard_state.live.end);
        entries.extend(self.tail.range((from - self.tail_start()) as usize..).cloned());
        Head::Change { hard_state: self.hard_state.clone(), from }
    }

    /// Notes that the change last taken is on disk. Returns the oldest segment that still holds an entry.
    pub fn written(&mut self, head: &Head, places: Vec<Place>, tail_budget: u64) -> Option<u32> {
        if let Head::Change { hard_state, from } = head {
            self.index.apply(&hard_state.live, *from, places);
        }
        self.evict(self.untaken, tail_budget);
        self.index.oldest_segment()
    }

    /// The entries within `range`, as many as fit in `budget` bytes but at least one.
    pub fn find(&self, range: Range<u64>, budget: u64) -> io::Result<Found> {
        let live = &self.hard_state.live;
        let tail_start = self.tail_start();
        let mut found = Found::default();
        let mut spent = 0;
        let mut affords = |bytes: u64| {
            let first = spent == 0;
            spent += bytes;
            first || spent <= budget
        };
        for index in range.start.max(live.start)..range.end.min(live.end) {
            if let Some(position) = index.checked_sub(tail_start) {
                let entry = &self.tail[position as usize];
                if !affords(weight(entry)) {
                    break;
                }
                found.entries.push(entry.clone());
            } else {
                let lost = || io::Error::other(format!("entry {index} is neither in memory nor on disk"));
                let place = self.index.get(index).ok_or_else(lost)?;
                if !affords(place.span.end - place.span.start) {
                    break;
                }
                found.places.push(place.clone());
            }
        }
        Ok(found)
    }
}
