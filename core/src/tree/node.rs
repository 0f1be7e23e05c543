//! One znode.

use std::ops::Bound;

use triomphe::Arc;

use super::children::{Child, Children};
use super::extension::{Extension, Extensions};
use super::lifetime::{Lifetime, PackedLifetime};
use super::stat::Stat;
use super::totals::Totals;
use crate::types::{Acl, Caller, Data, Permissions, SessionId, Version, Zxid, heap, names};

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
    pub(crate) lifetime: PackedLifetime,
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
    pub guard: Permissions,
    /// How many of its descendants may be claims, so that a search for locks can pass over the rest of the tree.
    pub claims_below: u32,
    pub children: Children<Node>,
    pub rare: Option<Box<Rare>>,
}

/// What most locks never need either.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rare {
    pub kind: NodeKind,
    /// Who set these limits of a quota, unless that was the admin.
    pub quota_author: Option<Arc<Caller>>,
    pub extensions: Extensions,
}

impl Node {
    pub(crate) fn new(data: Data, acl: Acl, lifetime: Lifetime, zxid: Zxid, time: i64) -> Self {
        let lifetime = lifetime.into();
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

    pub fn lifetime(&self) -> Lifetime {
        self.lifetime.into()
    }

    pub fn pzxid(&self) -> Zxid {
        self.extra.as_ref().map_or(self.czxid, |extra| extra.pzxid)
    }

    pub fn owner(&self) -> Option<SessionId> {
        match self.lifetime() {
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

    pub fn descendant_count(&self) -> usize {
        self.totals().nodes as usize - 1
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.extra.as_ref()?.children.get(name).map(|child| &**child)
    }

    /// In order of name.
    pub fn children(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.children_from(Bound::Unbounded)
    }

    pub fn children_from<'a>(
        &'a self,
        start: Bound<&str>,
    ) -> impl Iterator<Item = (&'a str, &'a Self)> + use<'a> {
        // `flatten` has room for two iterators, and a walk of the deepest tree keeps 256 of these on its stack.
        let mut children = self.extra.as_ref().map(|extra| extra.children.iter_from(start));
        std::iter::from_fn(move || children.as_mut()?.next())
    }

    pub(crate) fn only_child(&self) -> Option<(&str, &Self)> {
        self.extra.as_ref()?.children.only()
    }

    pub fn has_claims_below(&self) -> bool {
        self.claims_below() > 0
    }

    pub(crate) fn claims_below(&self) -> u32 {
        self.extra.as_ref().map_or(0, |extra| extra.claims_below)
    }

    /// Those whose names have this prefix.
    pub fn children_with<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a Self)> {
        self.children_from(Bound::Included(prefix)).take_while(move |(name, _)| name.starts_with(prefix))
    }

    /// The node at a path that starts at this one.
    pub(crate) fn descendant(&self, path: &str) -> Option<&Self> {
        names(path).try_fold(self, Self::child)
    }

    /// Every change to a node of a tree goes through here, which keeps the sums of those above it. It copies each
    /// node on the way that a snapshot shares. The descendant must exist.
    pub(crate) fn change_descendant<T>(&mut self, path: &str, change: impl FnOnce(&mut Self) -> T) -> T {
        // Behind a reference, so that the frames of the deepest path stay small.
        let mut change = Some(change);
        let mut result = None;
        self.change_below(&mut names(path), &mut |node| result = change.take().map(|change| change(node)));
        result.expect("every path ends at a node")
    }

    /// Gives the growth of the totals, and of the claims below.
    fn change_below<'p>(
        &mut self,
        names: &mut impl Iterator<Item = &'p str>,
        change: &mut dyn FnMut(&mut Self),
    ) -> (Totals, u32) {
        let Some(name) = names.next() else {
            let (totals, claims) = (self.totals(), self.claims_below());
            change(self);
            return (self.totals() - totals, self.claims_below().wrapping_sub(claims));
        };
        let extra = self.extra_mut();
        let child = extra.children.get_mut(name).expect("the caller has found the node");
        let (totals, claims) = Arc::make_mut(child).change_below(names, change);
        extra.children.grow(totals);
        extra.claims_below = extra.claims_below.wrapping_add(claims);
        (totals, claims)
    }

    pub fn kind(&self) -> NodeKind {
        self.rare().map_or(NodeKind::Ordinary, |rare| rare.kind)
    }

    pub(crate) fn set_kind(&mut self, kind: NodeKind) {
        if kind != self.kind() {
            self.rare_mut().kind = kind;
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

    pub(crate) fn may_have_children(&self) -> bool {
        self.owner().is_none() && self.kind() == NodeKind::Ordinary
    }

    /// When its TTL is over, in milliseconds since 1970.
    pub(crate) fn due(&self) -> Option<i64> {
        let Lifetime::Ttl(ttl_ms) = self.lifetime() else { return None };
        Some(self.mtime.saturating_add_unsigned(ttl_ms))
    }

    pub(crate) fn extra_mut(&mut self) -> &mut Extra {
        let pzxid = self.czxid;
        self.extra.get_or_insert_with(|| Box::new(Extra { pzxid, ..Extra::default() }))
    }

    pub(crate) fn rare(&self) -> Option<&Rare> {
        self.extra.as_ref()?.rare.as_deref()
    }

    pub(crate) fn rare_mut(&mut self) -> &mut Rare {
        self.extra_mut().rare.get_or_insert_default()
    }

    pub(crate) fn extension<T: Extension>(&self) -> Option<&T> {
        self.rare()?.extensions.get()
    }

    pub(crate) fn extension_mut<T: Extension + Default>(&mut self) -> &mut T {
        self.rare_mut().extensions.get_or_insert_with(T::default)
    }

    pub(crate) fn extensions(&self) -> impl Iterator<Item = &dyn Extension> {
        self.rare().into_iter().flat_map(|rare| rare.extensions.iter())
    }

    pub(crate) fn extensions_mut(&mut self) -> Option<&mut Extensions> {
        Some(&mut self.extra.as_mut()?.rare.as_mut()?.extensions)
    }

    /// Tells its extensions that its data is about to be replaced.
    pub(crate) fn announce_new_data(&mut self) {
        if self.extensions().next().is_some() {
            let old = self.data.clone();
            let stat = self.stat();
            self.rare_mut().extensions.iter_mut().for_each(|extension| extension.replacing_data(&old, &stat));
        }
    }

    /// Without its name, its ACL and its children themselves.
    pub(crate) fn heap_size(&self) -> usize {
        // The hold of whoever took an item has the same bytes, and counts them.
        let is_as_taken =
            self.kind() == NodeKind::TakenItem && self.due().is_none() && self.mzxid == self.czxid;
        let data = if is_as_taken { 0 } else { self.data.heap_size() };
        let extra = self.extra.as_ref().map_or(0, |extra| size_of::<Extra>() + extra.children.heap_size());
        let rare = self.rare().map_or(0, |rare| size_of::<Rare>() + rare.extensions.heap_size());
        heap::allocation(size_of::<usize>() + size_of::<Self>()) + data + extra + rare
    }
}

impl Child for Node {
    /// A claim in its lock delay has no owner any more.
    fn may_be_claim(&self) -> bool {
        self.owner().is_some() || matches!(self.kind(), NodeKind::LockDelay(_))
    }

    fn totals(&self) -> Totals {
        let bytes = self.data.bytes().len() as i64;
        let own = Totals { nodes: 1, bytes, protected: (!self.acl.is_open()).into() };
        self.extra.as_ref().map_or(own, |extra| own + extra.children.totals())
    }
}

#[test]
fn a_node_fits_an_allocation_of_80_bytes() {
    assert!(size_of::<(usize, Node)>() <= 80);
}
