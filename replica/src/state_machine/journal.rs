//! The latest changes, so that a watch can resume without a gap.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use latchd_core::{Event, Path, Topic, Zxid, heap};
use parking_lot::Mutex;

const MOST_BYTES: usize = 16 << 20;
/// So few events are quicker to go through than to index.
const FEW: usize = 256;

pub(crate) struct Journal {
    events: VecDeque<(Zxid, Event)>,
    /// How many have been dropped, which makes it the number of the first.
    dropped: u64,
    /// Every change after this one is here.
    floor: Zxid,
    /// What the cluster passed over when it was founded. Such a zxid is an earlier cluster's, whose changes are unknown.
    pub skipped: Range<Zxid>,
    bytes: usize,
    index: Mutex<Index>,
}

/// Events by path. It is brought up to date when a watch resumes, so writes pay nothing for it.
#[derive(Default)]
struct Index {
    by_path: BTreeSet<(Path, u64)>,
    /// The number of the first event that it lacks.
    end: u64,
}

pub(super) fn size(event: &Event) -> usize {
    size_of::<(Zxid, Event)>() + heap::text(event.path.as_str()) + event.data.heap_size()
}

impl Journal {
    pub fn starting_after(floor: Zxid) -> Self {
        Self {
            events: VecDeque::new(),
            dropped: 0,
            floor,
            skipped: floor..floor,
            bytes: 0,
            index: Mutex::default(),
        }
    }

    pub fn push(&mut self, zxid: Zxid, event: Event) {
        self.bytes += size(&event);
        while self.bytes > MOST_BYTES
            && let Some((oldest, event)) = self.events.pop_front()
        {
            self.bytes -= size(&event);
            self.floor = oldest;
            let index = self.index.get_mut();
            if self.dropped < index.end {
                index.by_path.remove(&(event.path, self.dropped));
            }
            self.dropped += 1;
        }
        if self.events.len() == self.events.capacity() {
            // A ring touches all of its room.
            self.events.reserve_exact(FEW + self.events.len() / 8);
        }
        self.events.push_back((zxid, event));
    }

    pub fn after(&self, zxid: Zxid) -> Option<impl ExactSizeIterator<Item = &(Zxid, Event)>> {
        (zxid >= self.floor && !self.skipped.contains(&zxid))
            .then(|| self.events.range(self.events.partition_point(|(at, _)| *at <= zxid)..))
    }

    /// Those that the topics cover. It looks at no more than the changes since, or those at and below their paths.
    pub fn matching_after(&self, zxid: Zxid, topics: &[Topic]) -> Option<Vec<&(Zxid, Event)>> {
        let since = self.after(zxid)?;
        let is_covered = |(_, event): &&(Zxid, Event)| topics.iter().any(|topic| topic.covers(event));
        Some(match (since.len() > FEW).then(|| self.look_up(topics, since.len())).flatten() {
            Some(numbers) => numbers
                .into_iter()
                .map(|number| &self.events[(number - self.dropped) as usize])
                .filter(is_covered)
                .collect(),
            None => since.filter(is_covered).collect(),
        })
    }

    /// The numbers of those among the last `count` events that may concern the topics. `None` if the index would
    /// take longer than going through them.
    fn look_up(&self, topics: &[Topic], count: usize) -> Option<BTreeSet<u64>> {
        let index = &mut *self.index.lock();
        let end = self.dropped + self.events.len() as u64;
        let start = end - count as u64;
        let new = (index.end.max(self.dropped)..end)
            .map(|number| (self.events[(number - self.dropped) as usize].1.path.clone(), number));
        index.by_path.extend(new);
        index.end = end;

        let mut numbers = BTreeSet::new();
        for topic in topics {
            let (Topic::Node(path) | Topic::Children(path) | Topic::Subtree(path)) = topic else { continue };
            let own = index.by_path.range((path.clone(), start)..(path.clone(), end));
            numbers.extend(own.map(|(_, number)| *number));
            if !matches!(topic, Topic::Node(_)) {
                let prefix = path.child("");
                let later = index.by_path.range((prefix.clone(), 0)..);
                let mut below = later.take_while(|(path, _)| path.as_str().starts_with(prefix.as_str()));
                numbers.extend(
                    below.by_ref().take(count).map(|(_, number)| *number).filter(|number| *number >= start),
                );
                if below.next().is_some() {
                    return None;
                }
            }
        }
        Some(numbers)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use latchd_core::{Acl, Data, EventKind, Stat};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PATHS: [&str; 7] = ["/", "/a", "/a-b", "/a/b", "/a/b/c", "/ab", "/b"];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 8, ..Default::default() })]

        #[test]
        fn the_index_finds_what_a_scan_does_while_old_events_go(paths in prop::collection::vec(0..PATHS.len(), 3000)) {
            let mut journal = Journal::starting_after(Zxid(0));
            let data = Data::new(Some(&vec![0; MOST_BYTES / 1000])).unwrap();
            for (zxid, path) in (1..).map(Zxid).zip(paths) {
                let path = Path::parse(PATHS[path]).unwrap();
                let (acl, parent_acl, stat) = (Acl::OPEN, Acl::OPEN, Stat::default());
                let event = Event { kind: EventKind::Created, path: path.clone(), data: data.clone(), stat, acl, parent_acl };
                journal.push(zxid, event);
                if zxid.0 % 97 == 0 {
                    let after = Zxid(zxid.0.saturating_sub(600));
                    for topic in [Topic::Node, Topic::Children, Topic::Subtree].map(|kind| kind(path.clone())) {
                        let scanned = journal.after(after).unwrap().filter(|(_, event)| topic.covers(event));
                        let found = journal.matching_after(after, std::slice::from_ref(&topic)).unwrap();
                        prop_assert!(found.into_iter().map(|(at, _)| at).eq(scanned.map(|(at, _)| at)));
                    }
                }
            }
        }
    }
}
