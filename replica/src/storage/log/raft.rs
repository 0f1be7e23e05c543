//! openraft's storage traits, over the log.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};

use futures_util::{Stream, stream};
use openraft::storage::{IOFlushed, LogState, RaftLogStorage};
use openraft::type_config::TypeConfigExt;
use openraft::{OptionalSend, RaftLogReader};

use super::batch::HardState;
use super::contents::{Contents, Found};
use super::{LogStore, index};
use crate::raft_types::{Entry, LogId, Types, Vote};

/// The size of one message to a follower, and of one step of a stream.
const READ_BUDGET: u64 = 2 << 20;
/// With this much in memory the disk has fallen far behind, and `append` waits for it.
const MOST_IN_MEMORY: u64 = 64 << 20;

fn half_open(range: impl RangeBounds<u64>) -> Range<u64> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => u64::MAX,
    };
    start..end
}

impl LogStore {
    fn hard_state(&self) -> HardState {
        self.0.queue.state.lock().contents.hard_state.clone()
    }

    async fn change_durably(&self, change: impl FnOnce(&mut Contents)) -> io::Result<()> {
        let (done, durable) = Types::oneshot();
        let change = |contents: &mut Contents| {
            change(contents);
            Ok(())
        };
        self.0.queue.submit(change, IOFlushed::signal(done))?;
        durable.await.map_err(|_| io::Error::other("the log's writer has stopped"))?
    }

    async fn read(&self, range: Range<u64>, budget: u64) -> io::Result<Vec<Entry>> {
        let Found { places, entries: newer } = self.0.queue.state.lock().contents.find(range, budget)?;
        if places.is_empty() {
            return Ok(newer);
        }
        let mut entries = self.0.host.blocking(move || index::load(&places)).await??;
        entries.extend(newer);
        Ok(entries)
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + OptionalSend,
    {
        self.read(half_open(range), u64::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end, READ_BUDGET).await
    }

    async fn entries_stream<R>(&mut self, range: R) -> impl Stream<Item = io::Result<Entry>> + OptionalSend
    where
        R: RangeBounds<u64> + Clone + Debug + OptionalSend,
    {
        let log = &*self;
        let wanted = half_open(range);
        let live = self.hard_state().live;
        let indexes = wanted.start.max(live.start)..wanted.end.min(live.end);
        stream::try_unfold((indexes, Vec::new().into_iter()), move |(mut indexes, mut step)| async move {
            let Some(index) = indexes.next() else { return Ok(None) };
            if step.len() == 0 {
                step = log.read(index..indexes.end, READ_BUDGET).await?.into_iter();
            }
            match step.next() {
                Some(entry) if entry.log_id.index == index => Ok(Some((entry, (indexes, step)))),
                _ => Err(io::Error::other(format!("entry {index} left the log while it was being read"))),
            }
        })
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.hard_state().vote)
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let hard_state = self.hard_state();
        Ok(LogState { last_purged_log_id: hard_state.purged, last_log_id: hard_state.last })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.change_durably(|contents| contents.hard_state.vote = Some(*vote)).await
    }

    /// It reaches the disk with the next batch.
    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.0.queue.state.lock().contents.hard_state.committed = committed;
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.hard_state().committed)
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + OptionalSend,
        I::IntoIter: OptionalSend,
    {
        let append = |contents: &mut Contents| {
            entries.into_iter().try_for_each(|entry| contents.append(entry))?;
            Ok(contents.tail_bytes())
        };
        if self.0.queue.submit(append, callback)? > MOST_IN_MEMORY {
            self.change_durably(|_| ()).await?;
        }
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.change_durably(|contents| contents.truncate_after(last)).await
    }

    async fn purge(&mut self, upto: LogId) -> io::Result<()> {
        self.change_durably(|contents| contents.purge(upto)).await
    }
}
