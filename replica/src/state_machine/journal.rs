//! The latest changes, so that a watch can resume without a gap.

use std::collections::VecDeque;

use latchd_core::{Event, Zxid};

const MOST_BYTES: usize = 16 << 20;

pub(crate) struct Journal {
    events: VecDeque<(Zxid, Event)>,
    /// Every change after this one is here.
    floor: Zxid,
    bytes: usize,
}

fn size(event: &Event) -> usize {
    size_of::<(Zxid, Event)>() + event.path.as_str().len() + event.data.bytes().len()
}

impl Journal {
    pub fn starting_after(floor: Zxid) -> Self {
        Self { events: VecDeque::new(), floor, bytes: 0 }
    }

    pub fn push(&mut self, zxid: Zxid, event: Event) {
        self.bytes += size(&event);
        while self.bytes > MOST_BYTES
            && let Some((oldest, event)) = self.events.pop_front()
        {
            self.bytes -= size(&event);
            self.floor = oldest;
        }
        self.events.push_back((zxid, event));
    }

    pub fn after(&self, zxid: Zxid) -> Option<impl Iterator<Item = &(Zxid, Event)>> {
        (zxid >= self.floor).then(|| self.events.range(self.events.partition_point(|(at, _)| *at <= zxid)..))
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
