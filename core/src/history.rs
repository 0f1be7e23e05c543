//! Earlier values of a node. They live in the node, so its ACL guards them and they go with it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Data, Stat, Version, Zxid, limits};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    pub version: Version,
    pub data: Data,
    pub zxid: Zxid,
    pub time: i64,
}

impl Revision {
    pub(crate) fn of(data: &Data, stat: &Stat) -> Option<Self> {
        let Stat { version, mzxid: zxid, mtime: time, .. } = *stat;
        (!data.is_null()).then(|| Self { version, data: data.clone(), zxid, time })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History(VecDeque<Revision>);

impl History {
    pub fn push(&mut self, revision: Revision) {
        self.0.push_back(revision);
        while self.0.len() > limits::HISTORY_REVISIONS || self.size() > limits::HISTORY_BYTES {
            self.0.pop_front();
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Revision> {
        self.0.iter()
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|revision| revision.data.bytes().len()).sum()
    }
}
