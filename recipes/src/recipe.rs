//! What every recipe that can be held provides.

use latchd_core::{Condition, Error, Hold, Path, Step, TreeView};

use crate::plan::Plan;

/// Something that a session takes, may have to wait for, and then keeps.
pub trait Recipe: Send + Sync + 'static {
    type Grant: Send;

    /// The steps that make the hold.
    fn plan(&self) -> Plan;

    /// How many nodes the hold may have.
    fn most_nodes(&self) -> usize {
        1
    }

    /// Whether this plan could have made the hold. A request that is sent again may not ask for something else.
    fn made(&self, hold: &Hold) -> bool;

    /// What a grant needs, once each of its claims holds. If all that holds right after the plan, the caller
    /// can be answered with no further write.
    fn granted_if(&self) -> Vec<Condition> {
        Vec::new()
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<Self::Grant>, Error>;

    /// Whether it asks again when its node is deleted while it waits. Otherwise it is lost.
    fn rejoins(&self) -> bool {
        false
    }
}

/// What a hold needs next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict<G> {
    Granted(G),
    /// Look again when this node changes.
    WaitFor(Path),
    /// Look again when a child of this node comes or goes.
    WaitBelow(Path),
    /// It is first in its wait queue: exchange the hold for what these steps take, and look again.
    Exchange(Vec<Step>),
}

impl<G> Verdict<G> {
    pub fn map<H>(self, convert: impl FnOnce(G) -> H) -> Verdict<H> {
        match self {
            Self::Granted(grant) => Verdict::Granted(convert(grant)),
            Self::WaitFor(path) => Verdict::WaitFor(path),
            Self::WaitBelow(path) => Verdict::WaitBelow(path),
            Self::Exchange(steps) => Verdict::Exchange(steps),
        }
    }
}

pub(crate) fn first_node(hold: &Hold) -> Result<&Path, Error> {
    hold.nodes().next().ok_or_else(reused_id)
}

/// The hold's node, if it has just one.
pub(crate) fn only_node(hold: &Hold) -> Option<&Path> {
    hold.nodes().next().filter(|_| hold.nodes().nth(1).is_none())
}

/// For a request whose id recalled the result of another kind of request.
pub fn reused_id() -> Error {
    Error::BadArgument("the session has used this request id, or this Hold call, for another request".into())
}
