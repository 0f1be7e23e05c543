//! Holds: all that one request took, which one release gives back.

use smallvec::SmallVec;
use triomphe::Arc;

use super::outcome::{Committed, Effect};
use super::topic::Topic;
use crate::types::{HoldId, Path, SessionId, SmallMap, Zxid, heap};

/// What a session owns.
#[derive(Clone, Default)]
pub(crate) struct SessionResources {
    /// Each ephemeral node, with the number of holds that share it.
    pub ephemerals: SmallMap<Path, u32>,
    pub holds: SmallMap<HoldId, Arc<Hold>>,
    /// The holds that a unary call has waited for, and whose grant nobody has been told of.
    pub waits: SmallMap<HoldId, Wait>,
    /// What the paths and the holds take.
    contents_size: usize,
}

impl SessionResources {
    pub fn add_ephemeral(&mut self, path: &Path) {
        self.contents_size += heap::text(path.as_str());
        self.ephemerals.insert(path.clone(), 0);
    }

    pub fn remove_ephemeral(&mut self, path: &Path) {
        self.contents_size -= self.ephemerals.remove(path).map_or(0, |_| heap::text(path.as_str()));
    }

    /// Gives the hold that it replaces.
    pub fn add_hold(&mut self, id: HoldId, hold: Hold) -> Option<Arc<Hold>> {
        self.contents_size += hold.heap_size();
        self.holds.insert(id, Arc::new(hold)).inspect(|replaced| self.contents_size -= replaced.heap_size())
    }

    pub fn remove_hold(&mut self, id: HoldId) -> Option<Arc<Hold>> {
        self.waits.remove(&id);
        self.holds.remove(&id).inspect(|hold| self.contents_size -= hold.heap_size())
    }

    pub fn heap_size(&self) -> usize {
        self.ephemerals.heap_size() + self.holds.heap_size() + self.waits.heap_size() + self.contents_size
    }
}

#[derive(Clone, Debug)]
pub struct Hold {
    pub(crate) parts: SmallVec<HoldPart, 1>,
    /// When it was taken, or last exchanged.
    pub zxid: Zxid,
    /// What its steps did, as far as the answer to its request depends on that.
    pub(crate) effects: Option<Box<SmallVec<Effect, 1>>>,
    /// The latest copy of its request.
    pub attempt: Attempt,
}

pub type SharedHold = Arc<Hold>;

/// A pick shares its instance's data until that changes. A snapshot has a copy for each, so large ones count.
const SHARED_INSTANCE_BYTES: usize = 512;

impl Hold {
    pub fn effects(&self) -> &[Effect] {
        self.effects.as_deref().map_or(&[], |effects| effects)
    }

    /// The outcome of its request, if that is sent again.
    pub(crate) fn committed(&self, id: HoldId) -> Committed {
        Committed { zxid: self.zxid, effects: self.effects().into(), hold: Some(id) }
    }

    fn heap_size(&self) -> usize {
        let parts = if self.parts.len() > 1 { size_of_val(&self.parts[..]) } else { 0 };
        let effects = heap::allocation(size_of_val(self.effects()));
        let selected = match self.effects().last() {
            Some(Effect::Selected { path, data, .. }) => {
                let shared = if self.nodes().next().is_none() { SHARED_INSTANCE_BYTES } else { 0 };
                heap::text(path.as_str()) + data.heap_size().saturating_sub(shared)
            }
            _ => 0,
        };
        heap::allocation(size_of::<usize>() + size_of::<Self>()) + parts + effects + selected
    }

    /// The parts without which it is lost. A pick stays valid when its instance goes.
    pub(crate) fn essential_parts(&self) -> impl Iterator<Item = &HoldPart> {
        self.parts.iter().filter(|part| matches!(part.kind, PartKind::Ephemeral | PartKind::Item))
    }

    /// The path at which it waits to create its node.
    pub fn awaited_path(&self) -> Option<&Path> {
        self.parts.first().filter(|part| part.kind == PartKind::Awaited).map(|part| &part.path)
    }

    /// The nodes without which it is lost, in the order in which it took them.
    pub fn nodes(&self) -> impl Iterator<Item = &Path> {
        self.essential_parts().map(|part| &part.path)
    }

    /// What tells of its loss. The first also tells of a change to the hold itself, so a lock needs only one watch.
    /// One that has re-entered a claim has a topic of its own, or each release would wake all that share the claim.
    pub fn topics(&self, session: SessionId, id: HoldId) -> impl Iterator<Item = Topic> {
        let made_first_node = self.essential_parts().next().is_some_and(|part| part.czxid == self.zxid);
        let own = (!made_first_node).then_some(Topic::Hold(session, id));
        own.into_iter().chain(self.nodes().cloned().map(Topic::Node))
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
    /// Someone else's node, whose path the hold is to have once that is gone.
    Awaited,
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
