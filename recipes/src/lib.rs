//! Recipes: ordinary znodes, plus pure functions that plan a transaction and judge its result.
//!
//! This crate never waits, reads a clock or draws a random number, and it changes nothing itself.
//! A plan for a hold does not depend on the state, so contention never makes one stale: whatever does
//! is a step, settled when it is applied.

pub mod balancer;
pub mod barrier;
pub mod config;
pub mod counter;
pub mod double_barrier;
pub mod gray;
pub mod group;
pub mod import;
pub mod latch;
pub mod line;
pub mod lock;
pub mod multi_lock;
pub mod oversight;
pub mod queue;
pub mod read_write;
pub mod registry;
pub mod semaphore;

use latchd_core::{Acl, Condition, Data, Error, Hold, Lifetime, Path, Step, View};

/// The steps of one transaction.
pub type Plan = smallvec::SmallVec<Step, 1>;

/// Something that a session takes, may have to wait for, and then keeps.
pub trait Recipe: Send + Sync + 'static {
    type Grant;

    /// The steps that make the hold.
    fn plan(&self) -> Plan;

    /// Whether this plan could have made the hold. A request that is sent again may not ask for something else.
    fn made(&self, hold: &Hold) -> bool;

    /// What a grant needs, beside the turn of each claim. If all that holds right after the plan, the caller
    /// can be answered with no further write.
    fn granted_if(&self) -> Vec<Condition> {
        Vec::new()
    }

    fn evaluate(&self, view: View<'_>, hold: &Hold) -> Result<Verdict<Self::Grant>, Error>;

    /// Whether it asks again when its node is deleted while it waits. Otherwise it is lost.
    fn rejoins(&self) -> bool {
        false
    }
}

/// Where a hold stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict<G> {
    Granted(G),
    /// Look again when this node changes.
    WaitFor(Path),
    /// Look again when a child of this node comes or goes.
    WaitBelow(Path),
    /// Its turn has come: exchange the hold for what these steps take, and look again.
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

/// Comes before a recipe uses its node, which may exist already as an open parent of others.
fn protect(path: &Path, acl: &Acl) -> Option<Step> {
    (*acl != Acl::OPEN).then(|| Step::Protect { path: path.clone(), acl: acl.clone() })
}

/// All configs share a root, as all services do, so the first one's ACL must not become its.
fn ensure_shared_root(root: &'static str) -> Step {
    Step::Ensure { path: constant(root), lifetime: Lifetime::Persistent, acl: Acl::OPEN }
}

fn constant(path: &'static str) -> Path {
    Path::parse(path).expect("the path is a valid constant")
}

/// The child `name`, where `what` says what the name stands for.
fn below(parent: &Path, what: &str, name: &str) -> Result<Path, Error> {
    if name.is_empty() || name.contains('/') {
        return Err(Error::BadArgument(format!("{name:?} is not {what}: that is not empty, and has no /")));
    }
    parent.join(name)
}

fn json_data(json: &impl serde::Serialize) -> Result<Data, Error> {
    Data::new(Some(&serde_json::to_vec(json).map_err(Error::malformed)?))
}

fn first_node(hold: &Hold) -> Result<&Path, Error> {
    hold.nodes().next().ok_or_else(reused_id)
}

/// The hold's node, if it has just one.
fn only_node(hold: &Hold) -> Option<&Path> {
    hold.nodes().next().filter(|_| hold.nodes().nth(1).is_none())
}

/// For a request whose id recalled the result of another kind of request.
pub fn reused_id() -> Error {
    Error::BadArgument("the session has used this request id, or this Hold call, for another request".into())
}
