//! Who holds and who waits, for every kind of lock, and how to make a holder let go.

use std::net::IpAddr;

use latchd_core::{
    Caller, ClaimKind, Condition, Data, Error, FencingToken, Hold, LEASES, LockKind, LockStep, Node,
    PERMIT_WAITERS, Path, SessionId, State, Step, TreeView, Zxid,
};

use crate::claim::LATCH_MARKER;
use crate::plan::Plan;

/// What Curator's Revoker writes to a claim, and its revocable locks watch for.
const REVOKE: &[u8] = b"__REVOKE__";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Mutex,
    ReadWrite,
    /// With its size, or 0 if only Curator has used it.
    Semaphore(u32),
    Latch,
}

/// One place in a wait queue, as others may see it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claimant {
    pub node: Path,
    /// `None` when the caller may not read the claim.
    pub details: Option<Details>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Details {
    /// `None` during a lock delay, when the session has expired.
    pub session: Option<SessionId>,
    /// Where the session last connected from.
    pub address: Option<IpAddr>,
    pub token: FencingToken,
    pub since_ms: i64,
    pub label: Data,
    pub reads: bool,
    pub asked: bool,
}

impl Claimant {
    pub fn of(view: TreeView<'_>, folder: &Path, name: &str, claim: &Node) -> Self {
        let details = view.may_read(claim).then(|| Details {
            session: claim.owner(),
            address: view.address_of_owner(claim),
            token: claim.token(),
            since_ms: claim.ctime,
            label: claim.data.clone(),
            reads: ClaimKind::of(name) == ClaimKind::Read,
            asked: is_asked(claim),
        });
        Self { node: folder.child(name), details }
    }
}

/// Whether the claim's owner has been asked to let go.
pub fn is_asked(claim: &Node) -> bool {
    claim.is_release_requested() || claim.data.bytes() == REVOKE
}

/// Whether someone would like any of the hold's nodes.
pub fn is_hold_asked(state: &State, hold: &Hold) -> bool {
    hold.nodes().any(|node| state.view(&Caller::SERVER).read(node).is_ok_and(is_asked))
}

/// A lock that has claims, as one caller may see it.
pub struct Inspection<'a> {
    view: TreeView<'a>,
    pub path: Path,
    pub kind: Kind,
    /// A semaphore's holders, if the caller may list them.
    leases: Option<(Path, &'a Node)>,
    queue: Option<(Path, &'a Node)>,
    holders_in_queue: usize,
}

impl<'a> Inspection<'a> {
    pub fn of(view: TreeView<'a>, path: &Path) -> Result<Option<Self>, Error> {
        let Some((node, kind)) = view.find(path)?.and_then(|node| Some((node, LockKind::at(node)?))) else {
            return Ok(None);
        };
        let folder =
            |name| Some((path.child(name), node.child(name).filter(|folder| view.may_read(folder))?));
        let is_latch = node.wait_queue().first_name().is_some_and(is_candidate);
        let (kind, leases, queue) = match kind {
            LockKind::Semaphore => {
                (Kind::Semaphore(node.agreed_size()), folder(LEASES), folder(PERMIT_WAITERS))
            }
            LockKind::ReadWrite => (Kind::ReadWrite, None, Some((path.clone(), node))),
            LockKind::Mutex => {
                (if is_latch { Kind::Latch } else { Kind::Mutex }, None, Some((path.clone(), node)))
            }
        };
        // A semaphore's own wait queue is empty.
        let holders_in_queue =
            node.wait_queue().names().take_while(|name| node.wait_queue().admits(name)).count();
        Ok(Some(Self { view, path: path.clone(), kind, leases, queue, holders_in_queue }))
    }

    pub fn holders(&self) -> impl Iterator<Item = Claimant> {
        self.holding().map(|(folder, name, claim)| Claimant::of(self.view, folder, name, claim))
    }

    /// In order.
    pub fn waiters(&self) -> impl Iterator<Item = Claimant> {
        let waiting = claims(&self.queue).skip(self.holders_in_queue);
        waiting.map(|(folder, name, claim)| Claimant::of(self.view, folder, name, claim))
    }

    pub fn holder_count(&self) -> usize {
        self.leases.as_ref().map_or(0, |(_, node)| node.wait_queue().len()) + self.holders_in_queue
    }

    pub fn waiter_count(&self) -> usize {
        self.queue.as_ref().map_or(0, |(_, node)| node.wait_queue().len()) - self.holders_in_queue
    }

    fn holding(&self) -> impl Iterator<Item = (&Path, &str, &Node)> {
        claims(&self.leases).chain(claims(&self.queue).take(self.holders_in_queue))
    }
}

/// Each with its folder and its name.
fn claims<'a>(folder: &'a Option<(Path, &Node)>) -> impl Iterator<Item = (&'a Path, &'a str, &'a Node)> {
    folder
        .iter()
        .flat_map(|(path, node)| node.wait_queue().iter().map(move |(name, claim)| (path, name, claim)))
}

fn is_candidate(name: &str) -> bool {
    name.contains(LATCH_MARKER)
}

/// The locks at or below `under` that the caller may read and could find by listing, after `after` in the order of
/// a walk. It may pass many nodes for each, so run it on a copy of the state.
pub fn locks<'a>(
    view: TreeView<'a>,
    under: &Path,
    after: Option<&str>,
) -> impl Iterator<Item = Inspection<'a>> + use<'a> {
    let is_listed =
        std::iter::successors(under.parent(), Path::parent).all(|above| view.read(&above).is_ok());
    let is_before = |after: &str| after.split('/').lt(under.as_str().split('/'));
    let start = match after.filter(|after| !is_before(after)) {
        Some(after) => after
            .strip_prefix(under.as_str())
            .filter(|rest| under.is_root() || rest.is_empty() || rest.starts_with('/'))
            .map(Some),
        None => Some(None),
    };
    let nodes = start.filter(|_| is_listed).and_then(|start| {
        let top = view.read(under).ok().filter(|_| start.is_none()).map(|node| (under.clone(), node));
        let below = view.walk_where(under, start.unwrap_or_default(), Node::has_claims_below).ok()?;
        Some(top.into_iter().chain(below))
    });
    let locks = nodes.into_iter().flatten().filter(|(_, node)| is_lock(node));
    locks.filter_map(move |(path, _)| Inspection::of(view, &path).ok()?)
}

/// Other recipes have wait queues too, and a semaphore's are in its folders.
fn is_lock(node: &Node) -> bool {
    let is_locks_own = |name: &str| match ClaimKind::of(name) {
        ClaimKind::Read | ClaimKind::Write => true,
        // The last is kazoo's.
        ClaimKind::Plain => {
            name.contains(ClaimKind::Plain.marker()) || is_candidate(name) || name.contains("lock__")
        }
        ClaimKind::Lease | ClaimKind::PermitWaiter => false,
    };
    LockKind::at(node) == Some(LockKind::Semaphore) || node.wait_queue().names().any(is_locks_own)
}

/// The holders of a lock, or the one claim that `path` names, each with its czxid.
fn targets(view: TreeView<'_>, path: &Path) -> Result<Vec<(Path, Zxid)>, Error> {
    let folder = path.parent().and_then(|folder| view.read(&folder).ok());
    let named = folder
        .filter(|folder| folder.wait_queue().has(path.name()))
        .and_then(|folder| folder.child(path.name()));
    if let Some(claim) = named {
        return Ok(vec![(path.clone(), claim.czxid)]);
    }
    let inspection = Inspection::of(view, path)?;
    let holders = inspection.iter().flat_map(Inspection::holding);
    Ok(holders.map(|(folder, name, claim)| (folder.child(name), claim.czxid)).collect())
}

/// A named owner's claim can come back under the same name, so each step is tied to the claim that was
/// seen. A plan that has become stale then touches no later holder.
fn for_targets(
    view: TreeView<'_>,
    path: &Path,
    step: impl Fn(Path) -> Step,
) -> Result<(Vec<Path>, Plan), Error> {
    let guarded = |(claim, czxid): (Path, Zxid)| {
        let all = vec![Condition::CreatedAt(claim.clone(), czxid)];
        let then = vec![step(claim.clone())];
        (claim, Step::If { all, then, otherwise: Vec::new() })
    };
    Ok(targets(view, path)?.into_iter().map(guarded).unzip())
}

/// Gives the claims that it asks, and the plan.
pub fn ask(view: TreeView<'_>, path: &Path) -> Result<(Vec<Path>, Plan), Error> {
    let revoke = Data::new(Some(REVOKE))?;
    for_targets(view, path, |claim| {
        let note = if is_candidate(claim.name()) { Data::NULL } else { revoke.clone() };
        Step::Lock(LockStep::RequestRelease { path: claim, note })
    })
}

/// The same for taking their claims away.
pub fn force_release(view: TreeView<'_>, path: &Path) -> Result<(Vec<Path>, Plan), Error> {
    for_targets(view, path, |claim| Step::Discard { path: claim })
}
