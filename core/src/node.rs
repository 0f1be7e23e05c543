//! One znode.

use std::ops::Bound;

use imbl::OrdMap;
use triomphe::Arc;

use crate::history::History;
use crate::pool::Pool;
use crate::{Acl, Caller, Data, Fate, Line, Marks, Name, Revision, Seat, SessionId, Trial, Version, Zxid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Persistent,
    /// Goes when the session ends.
    Ephemeral(SessionId),
    /// Goes once it has had children and has none.
    Container,
    /// Goes once it has no children and has not changed for this many milliseconds.
    Ttl(u64),
}

/// A node's metadata, as in ZooKeeper. Times are milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    pub czxid: Zxid,
    pub mzxid: Zxid,
    pub pzxid: Zxid,
    pub ctime: i64,
    pub mtime: i64,
    pub version: Version,
    pub cversion: Version,
    pub aversion: Version,
    /// 0 unless the node is ephemeral.
    pub ephemeral_owner: u64,
    pub data_length: u32,
    pub num_children: u32,
}

/// Nodes are shared between the live tree and its snapshots, and copied when one side changes.
#[derive(Clone, Debug)]
pub struct Node {
    pub data: Data,
    pub acl: Acl,
    pub lifetime: Lifetime,
    pub czxid: Zxid,
    pub mzxid: Zxid,
    pub ctime: i64,
    pub mtime: i64,
    pub version: Version,
    pub aversion: Version,
    pub(crate) annex: Option<Box<Annex>>,
}

/// What most nodes never need, kept apart so that a leaf stays small.
#[derive(Clone, Debug, Default)]
pub(crate) struct Annex {
    /// How many children were ever created, which is the next sequence number.
    pub created: u64,
    pub pzxid: Zxid,
    pub history: Option<History>,
    pub trial: Option<Box<Trial>>,
    pub marks: Marks,
    /// Who set these limits of a quota, unless that was the admin.
    pub quota_author: Option<Arc<Caller>>,
    pub children: OrdMap<Name, Arc<Node>>,
    pub line: crate::line::Index,
    pub pool: Option<Pool>,
}

impl Node {
    pub(crate) fn new(data: Data, acl: Acl, lifetime: Lifetime, zxid: Zxid, time: i64) -> Self {
        let version = Version::default();
        let (czxid, mzxid, ctime, mtime) = (zxid, zxid, time, time);
        Self { data, acl, lifetime, czxid, mzxid, ctime, mtime, version, aversion: version, annex: None }
    }

    pub fn stat(&self) -> Stat {
        let children = self.child_count() as u64;
        Stat {
            czxid: self.czxid,
            mzxid: self.mzxid,
            pzxid: self.pzxid(),
            ctime: self.ctime,
            mtime: self.mtime,
            version: self.version,
            // Each creation counts once, and once more if that child is gone again.
            cversion: Version((self.next_sequence() * 2).wrapping_sub(children) as i32),
            aversion: self.aversion,
            ephemeral_owner: self.owner().map_or(0, |session| session.0),
            data_length: self.data.bytes().len() as u32,
            num_children: children as u32,
        }
    }

    pub fn pzxid(&self) -> Zxid {
        self.annex.as_ref().map_or(self.czxid, |annex| annex.pzxid)
    }

    pub fn owner(&self) -> Option<SessionId> {
        match self.lifetime {
            Lifetime::Ephemeral(session) => Some(session),
            _ => None,
        }
    }

    pub fn next_sequence(&self) -> u64 {
        self.annex.as_ref().map_or(0, |annex| annex.created)
    }

    pub fn child_count(&self) -> usize {
        self.annex.as_ref().map_or(0, |annex| annex.children.len())
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.annex.as_ref()?.children.get(name).map(|child| &**child)
    }

    /// In order of name.
    pub fn children(&self) -> impl Iterator<Item = (&Name, &Self)> {
        self.children_from(Bound::Unbounded)
    }

    pub fn children_from<'a>(
        &'a self,
        start: Bound<&str>,
    ) -> impl Iterator<Item = (&'a Name, &'a Self)> + use<'a> {
        let range =
            self.annex.as_ref().map(|annex| annex.children.range::<_, str>((start, Bound::Unbounded)));
        range.into_iter().flatten().map(|(name, child)| (name, &**child))
    }

    /// Those whose names have this prefix.
    pub fn children_with<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a Name, &'a Self)> {
        self.children_from(Bound::Included(prefix)).take_while(move |(name, _)| name.starts_with(prefix))
    }

    pub fn line(&self) -> Line<'_> {
        Line(self)
    }

    /// How much this child is in use.
    pub fn seat_of(&self, name: &str) -> Seat {
        self.pool().and_then(|pool| pool.seat(name)).unwrap_or_default()
    }

    /// The last value put on trial since the data changed.
    pub fn trial(&self) -> Option<&Trial> {
        self.annex.as_ref()?.trial.as_deref()
    }

    pub(crate) fn may_have_children(&self) -> bool {
        self.owner().is_none() && self.marks().fate == Fate::Ordinary
    }

    /// When its TTL is over, in milliseconds since 1970.
    pub(crate) fn due(&self) -> Option<i64> {
        let Lifetime::Ttl(ttl_ms) = self.lifetime else { return None };
        Some(self.mtime.saturating_add_unsigned(ttl_ms))
    }

    /// The values that it has kept, oldest first, ending with the present one.
    pub fn revisions(&self) -> impl DoubleEndedIterator<Item = Revision> {
        let earlier = self.history().into_iter().flat_map(History::iter).cloned();
        earlier.chain(self.revision())
    }

    /// The present value, unless that is null.
    pub fn revision(&self) -> Option<Revision> {
        Revision::of(&self.data, &self.stat())
    }

    /// Whether a config was published on it.
    pub fn keeps_history(&self) -> bool {
        self.history().is_some()
    }

    pub(crate) fn history(&self) -> Option<&History> {
        self.annex.as_ref()?.history.as_ref()
    }

    pub(crate) fn pool(&self) -> Option<&Pool> {
        self.annex.as_ref()?.pool.as_ref()
    }

    pub(crate) fn annex_mut(&mut self) -> &mut Annex {
        let pzxid = self.czxid;
        self.annex.get_or_insert_with(|| Box::new(Annex { pzxid, ..Annex::default() }))
    }

    /// About how much memory it takes, without its children.
    pub(crate) fn size(&self, name: &str) -> u64 {
        let trial = self.trial().map_or(0, |trial| trial.data.bytes().len() + trial.audience.bytes().len());
        (192 + name.len()
            + trial
            + self.data.bytes().len()
            + self.acl.size()
            + self.history().map_or(0, History::size)) as u64
    }
}

impl Annex {
    pub fn adopt(&mut self, name: Name, mut child: Node, parent_acl: &Acl) {
        child.acl.share_with(self.children.get_prev(&name).map_or(parent_acl, |(_, sibling)| &sibling.acl));
        self.line.add(&name, &child);
        self.children.insert(name, Arc::new(child));
    }
}
