//! The calls that are not over, by id, and which of them this stream has yet to carry.

use std::collections::{BTreeMap, VecDeque};

use latchd_proto::v1::{Calls, Reply};
use latchd_proto::{MAX_REQUEST_BYTES, MAX_UNANSWERED_WRITES};

use super::call::{After, Call, Listener};
use crate::error::{Error, Outcome};

/// More than a call's id, method name and framing can take.
const CALL_OVERHEAD: usize = 128;
/// A message stops growing here, so that the server can start on it.
const BATCH_BYTES: usize = 256 << 10;
const UNSUBSCRIBES_PER_MESSAGE: usize = 1024;
/// Leaves room for the other fields of its message.
pub const MAX_CALL_BYTES: usize = MAX_REQUEST_BYTES - (16 << 10);

pub struct Table {
    /// The id of `unanswered[0]`. Every lower id has had its first reply, or needs none.
    answered_below: u64,
    /// A ring by id, since replies come nearly in order. Its first slot is never empty.
    unanswered: VecDeque<Option<Call>>,
    /// Subscriptions, and holds that have had a reply.
    open: BTreeMap<u64, Call>,
    /// The next id to send on this stream.
    cursor: u64,
    /// No id from here on was ever sent.
    sent_below: u64,
    unsubscribe: Vec<u64>,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            answered_below: 1,
            unanswered: VecDeque::new(),
            open: BTreeMap::new(),
            cursor: 1,
            sent_below: 1,
            unsubscribe: Vec::new(),
        }
    }
}

impl Table {
    pub fn next_id(&self) -> u64 {
        self.answered_below + self.unanswered.len() as u64
    }

    pub fn backlog(&self) -> usize {
        self.unanswered.len()
    }

    pub fn was_sent(&self, id: u64) -> bool {
        id < self.sent_below
    }

    pub fn insert(&mut self, call: Call) -> u64 {
        let id = self.next_id();
        if let Listener::Subscription(_) = call.listener {
            // A resumed one may have nothing to say, and must not hold the window back.
            self.open.insert(id, call);
            self.unanswered.push_back(None);
            self.trim();
        } else {
            self.unanswered.push_back(Some(call));
        }
        id
    }

    pub fn remove(&mut self, id: u64) -> Option<Call> {
        let call = self.slot(id).and_then(Option::take).or_else(|| self.open.remove(&id));
        self.trim();
        call
    }

    pub fn unsubscribe(&mut self, id: u64) {
        if self.remove(id).is_some() && id < self.cursor {
            self.unsubscribe.push(id);
        }
    }

    pub fn receive(&mut self, reply: Reply) {
        let id = reply.id;
        match self.remove(id).map(|call| call.receive(reply)) {
            Some(After::Open(call)) => drop(self.open.insert(id, call)),
            Some(After::Unwanted) => self.unsubscribe.push(id),
            Some(After::Over) | None => {}
        }
    }

    pub fn open_calls(&self) -> impl Iterator<Item = &Call> {
        self.open.values()
    }

    /// A new stream carries everything again, in order of id.
    pub fn rewind(&mut self) {
        self.cursor = 0;
        self.unsubscribe.clear();
        self.unanswered.iter_mut().flatten().chain(self.open.values_mut()).for_each(Call::rewind);
    }

    /// Ends the calls that `doomed` picks, given each and whether it was ever sent.
    pub fn fail(&mut self, error: &Error, doomed: impl Fn(&Call, bool) -> bool) {
        let ring = (self.answered_below..).zip(&self.unanswered);
        let ids: Vec<u64> = (self.open.iter().map(|(id, call)| (*id, call)))
            .chain(ring.filter_map(|(id, slot)| Some((id, slot.as_ref()?))))
            .filter_map(|(id, call)| doomed(call, self.was_sent(id)).then_some(id))
            .collect();
        for id in ids {
            let Some(call) = self.remove(id) else { continue };
            let may_have_applied = self.was_sent(id) && !call.is_repeatable();
            call.fail(error.with_outcome(if may_have_applied {
                Outcome::Unknown
            } else {
                Outcome::NotApplied
            }));
        }
    }

    pub fn has_unsent(&self) -> bool {
        self.cursor < self.window_end() || !self.unsubscribe.is_empty()
    }

    /// All that is queued and fits in one message.
    pub fn next_batch(&mut self) -> Calls {
        let end = self.window_end();
        let mut calls = Vec::with_capacity(end.saturating_sub(self.cursor.max(self.answered_below)) as usize);
        let mut bytes = 0;
        while let Some((id, call)) = self.first_in(self.cursor, end) {
            bytes += call.request.len() + CALL_OVERHEAD;
            if bytes > BATCH_BYTES && !calls.is_empty() {
                break;
            }
            calls.push(call.to_wire(id));
            self.cursor = id + 1;
        }
        if bytes <= BATCH_BYTES {
            self.cursor = end;
        }
        self.sent_below = self.sent_below.max(self.cursor);
        let unsubscribe =
            self.unsubscribe.split_off(self.unsubscribe.len().saturating_sub(UNSUBSCRIBES_PER_MESSAGE));
        Calls { calls, answered_below: self.answered_below, unsubscribe, ..Calls::default() }
    }

    /// The server keeps only so many results, counted from the oldest call without a reply.
    fn window_end(&self) -> u64 {
        self.next_id().min(self.answered_below + MAX_UNANSWERED_WRITES as u64)
    }

    fn first_in(&self, from: u64, end: u64) -> Option<(u64, &Call)> {
        if from < self.answered_below
            && let Some((id, call)) = self.open.range(from..self.answered_below).next()
        {
            return Some((*id, call));
        }
        (from.max(self.answered_below)..end).find_map(|id| {
            let slot = &self.unanswered[(id - self.answered_below) as usize];
            Some((id, slot.as_ref().or_else(|| self.open.get(&id))?))
        })
    }

    fn slot(&mut self, id: u64) -> Option<&mut Option<Call>> {
        self.unanswered.get_mut(usize::try_from(id.checked_sub(self.answered_below)?).ok()?)
    }

    fn trim(&mut self) {
        while self.unanswered.pop_front_if(|slot| slot.is_none()).is_some() {
            self.answered_below += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use latchd_proto::v1::SetRequest;
    use prost::Message;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use tokio::sync::oneshot;

    use super::*;
    use crate::engine::call::Repeat;
    use crate::error::Result;

    fn write(table: &mut Table, size: usize) -> oneshot::Receiver<Result<Bytes>> {
        let (answer, answered) = oneshot::channel();
        let request = SetRequest { data: Some(vec![0; size]), ..SetRequest::default() };
        table.insert(Call::new(&request, Listener::Unary { answer, repeat: Repeat::InSession }));
        answered
    }

    fn drain(table: &mut Table) -> Vec<u64> {
        let mut ids = Vec::new();
        while table.has_unsent() {
            let batch = table.next_batch();
            assert!(batch.encoded_len() <= MAX_REQUEST_BYTES);
            ids.extend(batch.calls.iter().map(|call| call.id));
        }
        ids
    }

    #[test]
    fn a_new_stream_carries_exactly_the_unanswered_calls_in_order() {
        for seed in 0..20 {
            let mut random = StdRng::seed_from_u64(seed);
            let mut table = Table::default();
            for _ in 0..100 {
                write(&mut table, if random.random_bool(0.1) { 1 << 20 } else { 10 });
            }
            let (answered, left): (Vec<_>, Vec<_>) = drain(&mut table).iter().partition(|_| random.random());
            answered.into_iter().for_each(|id| table.receive(Reply { id, ..Reply::default() }));
            table.rewind();
            assert_eq!(drain(&mut table), left);
            assert_eq!(table.next_batch().answered_below, left[0]);
        }
    }

    #[test]
    fn one_unanswered_write_holds_the_window() {
        let mut table = Table::default();
        for _ in 0..MAX_UNANSWERED_WRITES + 5 {
            write(&mut table, 0);
        }
        let sent = drain(&mut table);
        assert_eq!(sent.len(), MAX_UNANSWERED_WRITES);
        sent[1..].iter().for_each(|&id| table.receive(Reply { id, ..Reply::default() }));
        assert!(drain(&mut table).is_empty());
        table.receive(Reply { id: sent[0], ..Reply::default() });
        assert_eq!(drain(&mut table).len(), 5);
    }

    #[test]
    fn only_a_write_that_was_sent_has_an_unknown_outcome() {
        let mut table = Table::default();
        let sent = write(&mut table, 0);
        drain(&mut table);
        let queued = write(&mut table, 0);
        table.fail(&Error::closed(), |_, _| true);
        let outcomes = [sent, queued].map(|mut answer| answer.try_recv().unwrap().unwrap_err().outcome());
        assert_eq!(outcomes, [Outcome::Unknown, Outcome::NotApplied]);
    }
}
