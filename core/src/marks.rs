//! What a node can carry beside ZooKeeper's own fields. No Stat shows it, and no ZooKeeper watch hears of it.

use crate::{FencingToken, Node, Permissions};

#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    pub fate: Fate,
    /// Its owner has been asked to let go.
    pub asked: bool,
    /// The number that its users agree on, or 0.
    pub terms: u32,
    /// The token of the claim that this one stands beside.
    pub(crate) token: Option<FencingToken>,
    /// Deleting it needs one of these permissions on the node itself, unless there are none.
    pub guard: Permissions,
}

/// How a node ends, beyond what its lifetime says. Only an ordinary node can have children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    #[default]
    Ordinary,
    /// A claim that keeps its place this many milliseconds, if its session expires while it holds.
    Lingers(u64),
    /// When its TTL is over, it joins the end of its grandparent's sequence.
    MovesUp,
    /// It goes back to its grandparent, unless the hold that has it on loan keeps it.
    Lent,
    /// It goes with the last of its siblings.
    Escort,
}

impl Node {
    pub fn marks(&self) -> Marks {
        self.annex.as_ref().map(|annex| annex.marks).unwrap_or_default()
    }

    /// A claim's fencing token.
    pub fn token(&self) -> FencingToken {
        self.marks().token.unwrap_or(self.czxid)
    }

    pub(crate) fn set_guard(&mut self, guard: Permissions) {
        if guard != self.marks().guard {
            self.annex_mut().marks.guard = guard;
        }
    }

    pub(crate) fn set_fate(&mut self, fate: Fate) {
        if fate != self.marks().fate {
            self.annex_mut().marks.fate = fate;
        }
    }
}
