//! One znode.

use std::ops::Bound;

use imbl::OrdMap;
use triomphe::Arc;

use super::claim_index::ClaimIndex;
use super::extension::{Extension, Extensions};
use super::stat::Stat;
use crate::types::{Acl, Caller, Data, Name, Permissions, SessionId, Version, Zxid, names};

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

/// Nodes that end in a way that no `Lifetime` describes. Only an ordinary node can have children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeKind {
    #[default]
    Ordinary,
    /// A claim with a lock delay: if its session expires while it holds, it stays for this many milliseconds.
    LockDelay(u64),
    /// An item that joins the end of its queue when its TTL is over.
    DelayedItem,
    /// An item that a consumer has. It returns to its queue unless it is acknowledged.
    TakenItem,
    /// A double barrier's `ready` node, which is deleted with its last sibling.
    BarrierReady,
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
    pub(crate) extra: Option<Box<Extra>>,
}

/// What most nodes never need, kept apart so that a leaf stays small.
///
/// A snapshot shows whether a node has one, and members compare snapshots. So it must be created by the same
/// commands on every member, and in every release of one cluster version.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extra {
    /// How many children were ever created, which is the next sequence number.
    pub created: u64,
    pub pzxid: Zxid,
    pub kind: NodeKind,
    pub guard: Permissions,
    /// Who set these limits of a quota, unless that was the admin.
    pub quota_author: Option<Arc<Caller>>,
    pub children: OrdMap<Name, Arc<Node>>,
    pub claims: ClaimIndex,
    pub extensions: Extensions,
}

impl Node {
    pub(crate) fn new(data: Data, acl: Acl, lifetime: Lifetime, zxid: Zxid, time: i64) -> Self {
        let version = Version::default();
        let czxid = zxid;
        let mzxid = zxid;
        let ctime = time;
        let mtime = time;
        Self { data, acl, lifetime, czxid, mzxid, ctime, mtime, version, aversion: version, extra: None }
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
        self.extra.as_ref().map_or(self.czxid, |extra| extra.pzxid)
    }

    pub fn owner(&self) -> Option<SessionId> {
        match self.lifetime {
            Lifetime::Ephemeral(session) => Some(session),
            _ => None,
        }
    }

    pub fn next_sequence(&self) -> u64 {
        self.extra.as_ref().map_or(0, |extra| extra.created)
    }

    pub fn child_count(&self) -> usize {
        self.extra.as_ref().map_or(0, |extra| extra.children.len())
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.extra.as_ref()?.children.get(name).map(|child| &**child)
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
            self.extra.as_ref().map(|extra| extra.children.range::<_, str>((start, Bound::Unbounded)));
        range.into_iter().flatten().map(|(name, child)| (name, &**child))
    }

    /// Those whose names have this prefix.
    pub fn children_with<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a Name, &'a Self)> {
        self.children_from(Bound::Included(prefix)).take_while(move |(name, _)| name.starts_with(prefix))
    }

    /// The node at a path that starts at this one.
    pub(crate) fn descendant(&self, path: &str) -> Option<&Self> {
        names(path).try_fold(self, Self::child)
    }

    /// Copies each node on the way that a snapshot shares. The descendant must exist.
    pub(crate) fn descendant_mut(&mut self, path: &str) -> &mut Self {
        names(path).fold(self, Self::child_mut)
    }

    pub(crate) fn child_mut(&mut self, name: &str) -> &mut Self {
        Arc::make_mut(self.extra_mut().children.get_mut(name).expect("the caller has found the node"))
    }

    pub fn kind(&self) -> NodeKind {
        self.extra.as_ref().map_or(NodeKind::Ordinary, |extra| extra.kind)
    }

    pub(crate) fn set_kind(&mut self, kind: NodeKind) {
        if kind != self.kind() {
            self.extra_mut().kind = kind;
        }
    }

    /// Deleting it needs one of these permissions on the node itself, unless there are none.
    pub fn guard(&self) -> Permissions {
        self.extra.as_ref().map_or(Permissions::NONE, |extra| extra.guard)
    }

    pub(crate) fn set_guard(&mut self, guard: Permissions) {
        if guard != self.guard() {
            self.extra_mut().guard = guard;
        }
    }

    /// Whether it is a claim, if its name is that of one. A claim in its lock delay has no owner any more.
    pub(crate) fn may_be_claim(&self) -> bool {
        self.owner().is_some() || matches!(self.kind(), NodeKind::LockDelay(_))
    }

    pub(crate) fn may_have_children(&self) -> bool {
        self.owner().is_none() && self.kind() == NodeKind::Ordinary
    }

    /// When its TTL is over, in milliseconds since 1970.
    pub(crate) fn due(&self) -> Option<i64> {
        let Lifetime::Ttl(ttl_ms) = self.lifetime else { return None };
        Some(self.mtime.saturating_add_unsigned(ttl_ms))
    }

    pub(crate) fn extra_mut(&mut self) -> &mut Extra {
        let pzxid = self.czxid;
        self.extra.get_or_insert_with(|| Box::new(Extra { pzxid, ..Extra::default() }))
    }

    pub(crate) fn extension<T: Extension>(&self) -> Option<&T> {
        self.extra.as_ref()?.extensions.get()
    }

    pub(crate) fn extension_mut<T: Extension + Default>(&mut self) -> &mut T {
        self.extra_mut().extensions.get_or_insert_with(T::default)
    }

    pub(crate) fn extensions(&self) -> impl Iterator<Item = &dyn Extension> {
        self.extra.iter().flat_map(|extra| extra.extensions.iter())
    }

    /// Tells its extensions that its data is about to be replaced.
    pub(crate) fn announce_new_data(&mut self) {
        if self.extensions().next().is_some() {
            let old = self.data.clone();
            let stat = self.stat();
            self.extra_mut()
                .extensions
                .iter_mut()
                .for_each(|extension| extension.replacing_data(&old, &stat));
        }
    }

    /// About how much memory it takes, without its children.
    pub(crate) fn size(&self, name: &str) -> u64 {
        let extensions: usize = self.extensions().map(Extension::size).sum();
        (192 + name.len() + self.data.bytes().len() + self.acl.size() + extensions) as u64
    }
}

impl Extra {
    pub fn add_child(&mut self, name: Name, mut child: Node, parent_acl: &Acl) {
        child.acl.share_with(self.children.get_prev(&name).map_or(parent_acl, |(_, sibling)| &sibling.acl));
        self.claims.add(&name, child.may_be_claim());
        self.children.insert(name, Arc::new(child));
    }
}
