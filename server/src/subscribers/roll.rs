//! The subscribers on this member.
//!
//! One whose connection breaks stays on the roll for a while. So a subscriber that moves is always on some
//! member's roll, perhaps on two, where it has the same number.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use latchd_core::{Path, Revision};
use latchd_proto::v1;
use latchd_recipes::gray::{Audience, Subscriber};
use parking_lot::Mutex;
use prost::Message;
use ring::digest::{SHA256, digest};
use tokio::time::Instant;

use super::messages::{Acknowledgement, Answer, Row, Target};
use super::progress::{Progress, Sent};

/// Clients look for a member again within half a second.
pub(crate) const LEAST_GRACE: Duration = Duration::from_secs(3);
/// Of all the entries whose connections have broken.
const DEPARTED_BYTES: usize = 64 << 20;
/// About the most that one answer says of its subscribers.
pub(super) const DETAIL_BYTES: usize = 1 << 20;
const PAGE_ROWS: usize = 10_000;

/// A subscriber's number does not give its key away. It is never 0, which stands for the start of a list.
pub(crate) fn number_of(key: &str) -> u64 {
    let hash = digest(&SHA256, key.as_bytes());
    hash.as_ref().first_chunk().map_or(0, |start| u64::from_be_bytes(*start)).max(1)
}

type Key = (Path, u64);

pub(crate) struct Entry {
    key: Key,
    pub subscriber: Subscriber,
    address: Option<IpAddr>,
    /// About how much memory it may take.
    bytes: usize,
    is_connected: AtomicBool,
    progress: Mutex<Progress>,
}

impl Entry {
    pub fn new(
        path: Path,
        number: u64,
        subscriber: Subscriber,
        address: Option<IpAddr>,
        bytes: usize,
    ) -> Self {
        let (is_connected, progress) = (AtomicBool::new(true), Mutex::default());
        Self { key: (path, number), subscriber, address, bytes, is_connected, progress }
    }

    pub fn path(&self) -> &Path {
        &self.key.0
    }

    pub fn note_sent(&self, revision: Option<&Revision>, gray: bool) {
        let sent = revision.map(|sent| Sent { revision: sent.version.0, gray, zxid: sent.zxid.0 });
        self.progress.lock().sent = sent.unwrap_or_default();
    }

    fn row(&self) -> Row {
        Row { number: self.key.1, is_connected: self.is_connected.load(Ordering::Relaxed), ..Row::default() }
    }

    /// With its answer for that revision, or else for the one that it was last sent.
    fn describe(&self, zxid: Option<u64>) -> Box<v1::Subscriber> {
        let Subscriber { id, labels } = self.subscriber.clone();
        let progress = self.progress.lock();
        let zxid = zxid.unwrap_or(progress.sent.zxid);
        Box::new(v1::Subscriber {
            id,
            labels,
            address: self.address.map(|address| address.to_string()).unwrap_or_default(),
            revision: progress.sent.revision,
            gray: progress.sent.gray,
            applied: progress.has_applied(zxid),
            rejection: progress.rejection_of(zxid).unwrap_or_default().to_owned(),
            last_applied: progress.last_applied,
            member: 0,
            disconnected: !self.is_connected.load(Ordering::Relaxed),
        })
    }
}

#[derive(Default)]
struct Entries {
    all: BTreeMap<Key, Arc<Entry>>,
    /// By when they go.
    departed: BTreeMap<(Instant, Key), Arc<Entry>>,
    departed_bytes: usize,
    /// Until then, live subscribers may be on no member's roll.
    unsure_until: Option<Instant>,
}

impl Entries {
    /// A later stream of the same subscriber may have taken its place.
    fn remove(&mut self, entry: &Arc<Entry>) {
        if self.all.get(&entry.key).is_some_and(|listed| Arc::ptr_eq(listed, entry)) {
            self.all.remove(&entry.key);
        }
    }
}

#[derive(Default)]
pub(crate) struct Roll(Mutex<Entries>);

impl Roll {
    pub fn add(&self, entry: &Arc<Entry>) {
        if let Some(earlier) = self.0.lock().all.insert(entry.key.clone(), entry.clone()) {
            let known = earlier.progress.lock().clone();
            *entry.progress.lock() = known;
        }
    }

    pub fn remove(&self, entry: &Arc<Entry>) {
        self.0.lock().remove(entry);
    }

    /// Keeps it for so long yet.
    pub fn disconnect(&self, entry: &Arc<Entry>, grace: Duration) {
        entry.is_connected.store(false, Ordering::Relaxed);
        let until = Instant::now() + grace;
        let entries = &mut *self.0.lock();
        if entries.departed_bytes + entry.bytes > DEPARTED_BYTES {
            entries.remove(entry);
            entries.unsure_until = entries.unsure_until.max(Some(until));
            return;
        }
        entries.departed_bytes += entry.bytes;
        if let Some(twin) = entries.departed.insert((until, entry.key.clone()), entry.clone()) {
            entries.departed_bytes -= twin.bytes;
            entries.remove(&twin);
        }
    }

    pub(super) fn be_unsure_for(&self, time: Duration) {
        let entries = &mut *self.0.lock();
        entries.unsure_until = entries.unsure_until.max(Some(Instant::now() + time));
    }

    /// The lock is taken anew for each, since the apply loop may want it.
    pub(super) fn forget_departed(&self) {
        let now = Instant::now();
        loop {
            let entries = &mut *self.0.lock();
            let Some(due) = entries.departed.first_entry().filter(|first| first.key().0 <= now) else {
                return;
            };
            let entry = due.remove();
            entries.departed_bytes -= entry.bytes;
            entries.remove(&entry);
        }
    }

    pub(super) fn has_departed(&self) -> bool {
        !self.0.lock().departed.is_empty()
    }

    /// False if the subscriber is not connected to this member.
    pub fn acknowledge(&self, path: &Path, answer: &Acknowledgement) -> bool {
        let entry = self.0.lock().all.get(&(path.clone(), answer.number)).cloned();
        entry.is_some_and(|entry| {
            entry.progress.lock().record(answer.clone());
            entry.is_connected.load(Ordering::Relaxed)
        })
    }

    fn after(&self, path: &Path, after: u64, most: usize) -> Vec<Arc<Entry>> {
        let range = (Excluded((path.clone(), after)), Included((path.clone(), u64::MAX)));
        self.0.lock().all.range(range).take(most).map(|(_, entry)| entry.clone()).collect()
    }

    pub(super) fn list(&self, path: &Path, after: u64) -> Answer {
        let (mut answer, mut bytes) = (Answer::default(), 0);
        for entry in self.after(path, after, PAGE_ROWS + 1) {
            if bytes >= DETAIL_BYTES || answer.rows.len() == PAGE_ROWS {
                answer.has_more = true;
                break;
            }
            let details = entry.describe(None);
            bytes += details.encoded_len();
            answer.rows.push(Row { details: Some(details), ..entry.row() });
        }
        answer
    }

    pub(super) fn progress(&self, path: &Path, target: Target) -> Answer {
        let audience = target.audience.map(|to| Audience { labels: to.labels, percent: to.percent });
        let entries = self.after(path, 0, usize::MAX);
        let is_unsure = self.0.lock().unsure_until > Some(Instant::now());
        let (mut answer, mut bytes) = (Answer { is_unsure, ..Answer::default() }, 0);
        for entry in entries {
            if audience.as_ref().is_some_and(|audience| !audience.includes(path, &entry.subscriber)) {
                continue;
            }
            let progress = entry.progress.lock();
            if progress.has_applied(target.zxid) {
                answer.done.push(entry.key.1);
                continue;
            }
            let has_given_up = progress.has_given_up_on(target.zxid);
            drop(progress);
            let details =
                (target.with_details && bytes < DETAIL_BYTES).then(|| entry.describe(Some(target.zxid)));
            bytes += details.as_ref().map_or(0, Message::encoded_len);
            answer.rows.push(Row { has_given_up, details, ..entry.row() });
        }
        answer
    }
}
