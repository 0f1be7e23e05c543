//! The engine of every lock: claims in Curator's layout, each of which waits for the one ahead of it.

use latchd_core::{
    Acl, Data, Error, FencingToken, Join, LockStep, Name, NodeKind, Path, SessionId, Step, TreeView,
};
use uuid::Uuid;

use crate::plan::{Plan, protect};
use crate::recipe::Verdict;

/// Comes before the digits of a leader latch's claims.
pub(crate) const LATCH_MARKER: &str = "latch-";

/// Whose claim it is. An owner that asks again re-enters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner(pub(crate) Uuid);

impl Owner {
    pub fn named(session: SessionId, name: &str) -> Self {
        Self(Uuid::new_v5(&Uuid::from_u64_pair(0, session.0), name.as_bytes()))
    }

    /// An owner that no other request has, from a random number.
    pub fn fresh(random: u128) -> Self {
        Self(Uuid::from_u128(random))
    }

    /// A claim is named `_c_<owner>-<marker><sequence>`.
    pub(crate) fn prefix(self, marker: &str) -> Name {
        ["_c_", self.0.hyphenated().encode_lower(&mut Uuid::encode_buffer()), "-", marker].concat().into()
    }
}

/// What a caller asks of its claim.
#[derive(Clone, Debug)]
pub struct ClaimOptions {
    pub owner: Owner,
    /// Tells others who is asking.
    pub label: Data,
    pub acl: Acl,
    /// How long the lock stays unowned if the session expires while it holds.
    pub delay_ms: u32,
}

impl ClaimOptions {
    /// For a wait queue that is the recipe's own node.
    pub(crate) fn plan(&self, path: &Path, marker: &str) -> Plan {
        protect(path, &self.acl).into_iter().chain([self.join(path, marker)]).collect()
    }

    /// For a wait queue that is a folder of the recipe's node.
    pub(crate) fn join_in_folder(&self, folder: &Path, marker: &str) -> [Step; 2] {
        [Step::EnsureFolder { path: folder.clone(), acl: self.acl.clone() }, self.join(folder, marker)]
    }

    fn join(&self, lock: &Path, marker: &str) -> Step {
        let kind =
            if self.delay_ms == 0 { NodeKind::Ordinary } else { NodeKind::LockDelay(self.delay_ms.into()) };
        let prefix = self.owner.prefix(marker);
        let data = self.label.clone();
        let acl = self.acl.clone();
        Step::Lock(LockStep::Join(Join { parent: lock.clone(), prefix, data, acl, kind }))
    }
}

/// Whether the node is a claim in that wait queue, with that marker before its digits.
pub(crate) fn is_claim(node: &Path, lock: &Path, marker: &str) -> bool {
    node.split().is_some_and(|(parent, name)| {
        parent == lock.as_str() && name.trim_end_matches(|last: char| last.is_ascii_digit()).ends_with(marker)
    })
}

/// A claim that holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GrantedClaim {
    pub node: Path,
    pub token: FencingToken,
}

/// A claim watches only the nearest one that keeps it waiting. That one's going grants nothing, since it
/// may have been a waiter too, so the wait queue is asked again.
pub(crate) fn evaluate(view: TreeView<'_>, claim: &Path) -> Result<Verdict<GrantedClaim>, Error> {
    let path = claim.parent().unwrap_or(Path::ROOT);
    let lock = view.read(&path)?;
    if let Some(ahead) = lock.wait_queue().blocker_of(claim.name()) {
        return Ok(Verdict::WaitFor(path.child(ahead)));
    }
    let own = lock.child(claim.name()).ok_or_else(|| Error::Lost(claim.clone()))?;
    Ok(Verdict::Granted(GrantedClaim { node: claim.clone(), token: own.token() }))
}

/// Makes a transaction depend on this token still holding.
pub fn fence(path: Path, token: FencingToken) -> Step {
    Step::Lock(LockStep::CheckToken { path, token })
}
