//! Reads the log at start. Only the last batch may be incomplete; anything else wrong is refused.

use std::io::{BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use super::batch::{Encoded, HardState, Head};
use super::index::Index;
use super::segment::{PAGE, SECTOR, Sector, Segment};
use crate::config::LogSizes;
use crate::storage::disk::{Access, Directory};
use crate::storage::error::StorageError;

pub struct Scanned {
    pub segment: Arc<Segment>,
    /// Where its last whole batch ends.
    pub used: u64,
}

#[derive(Default)]
pub struct Recovered {
    /// Sealed segments, the one being written, then spares.
    pub segments: Vec<Scanned>,
    /// How many are sealed, which is also the position of the one being written.
    pub(super) sealed: usize,
    pub hard_state: HardState,
    pub(super) index: Index,
    /// What must be cleared past the end of the segment being written.
    pub torn: Vec<Range<u64>>,
    /// The one batch that may be readable without being durable.
    last_batch: Option<(Arc<Segment>, Range<u64>)>,
}

impl Recovered {
    /// Checks the whole log without changing it. The files stay open, with the given access.
    pub fn scan(dir: &Directory, access: Access) -> Result<Self, StorageError> {
        let numbers: Vec<u32> = dir.list()?.iter().filter_map(|name| Segment::number_in(name)).collect();
        let mut log = Self::default();
        let Some(&first) = numbers.first() else { return Ok(log) };
        let missing = |what| StorageError::Missing { dir: dir.path.clone(), what };
        for (&number, expected) in numbers.iter().zip(first..=u32::MAX) {
            if number != expected {
                return Err(missing(Segment::name(expected)));
            }
            let segment = Arc::new(Segment::open(dir, number, access)?);
            if segment.capacity < PAGE as u64 {
                return Err(segment.damaged(segment.capacity, "the file is cut short"));
            }
            let used = match log.segments.get(log.sealed) {
                None => log.replay(&segment)?,
                Some(open) => check_spare(&segment, open).map(|()| 0)?,
            };
            log.segments.push(Scanned { segment, used });
        }
        if log.sealed == numbers.len() {
            return Err(missing(Segment::name(first.saturating_add(log.sealed as u32))));
        }
        let lost_entries = !log.hard_state.live.is_empty() && log.index.range() != log.hard_state.live;
        if lost_entries || (first > 1 && log.last_batch.is_none()) {
            return Err(missing(Segment::name(first.saturating_sub(1))));
        }
        Ok(log)
    }

    pub fn used_bytes(&self) -> u64 {
        self.segments.iter().map(|scanned| scanned.used).sum()
    }

    /// Makes what was read durable and clears the torn tail; or starts a log where there is none.
    pub fn repair(&mut self, dir: &Directory, sizes: LogSizes) -> Result<(), StorageError> {
        let Some(Scanned { segment, used }) = self.segments.get(self.sealed) else {
            let segment = Arc::new(Segment::create(dir, 1, sizes.first_segment)?);
            self.segments.push(Scanned { segment, used: 0 });
            return Ok(());
        };
        if let Some((segment, span)) = self.last_batch.take() {
            // After a failed sync the kernel may hold these pages as clean, so syncing alone would not do.
            let bytes = segment.file.read(span.start, (span.end - span.start) as usize)?;
            segment.file.write(&bytes, span.start)?;
            segment.file.sync()?;
        }
        if !self.torn.is_empty() {
            let file = segment.file.path.display();
            tracing::warn!(%file, offset = used, "cutting off a write that a crash left unfinished");
        }
        for torn in self.torn.drain(..) {
            segment.file.write(&vec![0; (torn.end - torn.start) as usize], torn.start)?;
        }
        segment.file.sync()
    }

    /// Applies a segment's whole batches, and returns where they end.
    fn replay(&mut self, segment: &Arc<Segment>) -> Result<u64, StorageError> {
        let mut input = BufReader::with_capacity(256 << 10, segment.file.reader(0));
        let mut sector = [0; SECTOR];
        let mut encoded = Encoded::default();
        let mut used = 0;
        let mut first_gap = None;
        for offset in (0..segment.capacity).step_by(SECTOR) {
            input.read_exact(&mut sector).map_err(StorageError::io("read", &segment.file.path))?;
            match (segment.inspect(offset, &sector), first_gap) {
                (Sector::Unused, _) => first_gap = first_gap.or(Some(offset)),
                (Sector::Garbled, None) => return Err(segment.damaged(offset, "a sector fails its checksum")),
                // A batch is begun only when the one before is synced, so that one was acknowledged.
                (Sector::Written { batch, .. }, _) if batch != used => {
                    let offset = first_gap.unwrap_or(offset);
                    return Err(segment.damaged(offset, "a sector is lost, and later writes follow it"));
                }
                (Sector::Garbled | Sector::Written { .. }, Some(_)) => self.mark_torn(offset),
                (Sector::Written { length, payload, .. }, None) => {
                    self.mark_torn(offset);
                    encoded.bytes.extend_from_slice(payload);
                    if encoded.bytes.len() < length {
                        continue;
                    }
                    encoded.bytes.truncate(length);
                    let (head, places) = encoded.parse(segment, used)?;
                    let span = used..offset + SECTOR as u64;
                    used = span.end;
                    self.last_batch = Some((segment.clone(), span));
                    self.torn.clear();
                    encoded.bytes.clear();
                    let Head::Change { hard_state, from } = head else {
                        self.sealed += 1;
                        break;
                    };
                    self.index.apply(&hard_state.live, from, places);
                    self.hard_state = hard_state;
                }
            }
        }
        Ok(used)
    }

    fn mark_torn(&mut self, offset: u64) {
        let end = offset + SECTOR as u64;
        match self.torn.last_mut() {
            Some(torn) if torn.end == offset => torn.end = end,
            _ => self.torn.push(offset..end),
        }
    }
}

/// Nothing is written to a segment until the one before it is sealed.
fn check_spare(spare: &Segment, open: &Scanned) -> Result<(), StorageError> {
    match spare.inspect(0, &spare.file.read(0, SECTOR)?) {
        Sector::Written { .. } => {
            Err(open.segment.damaged(open.used, "its end is lost, and later segments follow"))
        }
        Sector::Unused | Sector::Garbled => Ok(()),
    }
}
