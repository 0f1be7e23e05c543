//! Holds: all that one request took, which one release gives back.

use imbl::OrdMap;
use smallvec::SmallVec;
use triomphe::Arc;

use super::outcome::Committed;
use crate::types::{HoldId, Path, Zxid};

/// What a session owns.
#[derive(Clone, Default)]
pub(crate) struct SessionResources {
    /// Each ephemeral node, with the number of holds that share it.
    pub ephemerals: OrdMap<Path, u32>,
    pub holds: OrdMap<HoldId, Arc<Hold>>,
    /// The holds that a unary call has waited for, and whose grant nobody has been told of.
    pub waits: OrdMap<HoldId, Wait>,
}

#[derive(Clone, Debug)]
pub struct Hold {
    pub(crate) parts: SmallVec<HoldPart, 1>,
    /// What its steps did, which is also the answer if the request is sent again.
    pub committed: Committed,
    /// The latest copy of its request.
    pub attempt: Attempt,
}

impl Hold {
    /// The parts without which it is lost. A pick stays valid when its instance goes.
    pub(crate) fn essential_parts(&self) -> impl Iterator<Item = &HoldPart> {
        self.parts.iter().filter(|part| part.kind != PartKind::Pick)
    }

    /// The nodes without which it is lost, in the order in which it took them.
    pub fn nodes(&self) -> impl Iterator<Item = &Path> {
        self.essential_parts().map(|part| &part.path)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct HoldPart {
    pub kind: PartKind,
    pub path: Path,
    /// Tells the node from a later one at the same path, which a release must leave alone.
    pub czxid: Zxid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PartKind {
    /// An ephemeral node, which goes with the last hold that shares it.
    Ephemeral,
    /// One unit of load on an instance.
    Pick,
    /// An item that is not acknowledged yet.
    Item,
}

/// What becomes of a hold's items when it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TakenItems {
    Return,
    Delete,
}

/// Tells one copy of a request from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attempt(pub u64);

impl Attempt {
    /// That of every call on a stream. A session has only one stream at a time.
    pub const STREAM: Self = Self(0);

    /// That of a unary call, from a random number.
    pub fn unary(random: u64) -> Self {
        Self(random.max(1))
    }
}

/// One member's link to the cluster. All calls on it have ended once the member has a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkId {
    pub member: u64,
    pub generation: u64,
}

/// The state of a hold whose grant no caller has been told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// A unary call waits on this link.
    On(LinkId),
    /// No call waits. It keeps its place for a short time, in case the request is sent again.
    Abandoned,
}
