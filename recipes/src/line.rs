//! The line of claims that locks and latches share, in Curator's layout.

use latchd_core::{Acl, Data, Error, FencingToken, Lifetime, Node, Path, SessionId, Step, View};
use smallvec::smallvec;
use uuid::Uuid;

use crate::Plan;

/// Whose claim it is. An owner that asks again re-enters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner(Uuid);

impl Owner {
    pub fn named(session: SessionId, name: &str) -> Self {
        Self(Uuid::new_v5(&Uuid::from_u64_pair(0, session.0), name.as_bytes()))
    }

    /// An owner that no other request has, from a random number.
    pub fn fresh(random: u128) -> Self {
        Self(Uuid::from_u128(random))
    }
}

/// A request for a place in line.
#[derive(Clone, Debug)]
pub struct Claim {
    pub owner: Owner,
    /// Tells others who is asking.
    pub label: Data,
    pub acl: Acl,
}

/// Joins the line under `path` as `_c_<owner>-<marker><sequence>`.
pub(crate) fn join(path: Path, marker: &str, Claim { owner, label, acl }: Claim) -> Plan {
    let prefix = ["_c_", owner.0.hyphenated().encode_lower(&mut Uuid::encode_buffer()), "-", marker].concat();
    smallvec![
        Step::Ensure { path: path.clone(), lifetime: Lifetime::Container, acl: acl.clone() },
        Step::Join { parent: path, prefix: prefix.into(), data: label, acl },
    ]
}

/// Makes a transaction depend on this token still being first in line.
pub fn fence(path: Path, token: FencingToken) -> Step {
    Step::CheckFirst { path, token }
}

/// One place in line, as others may see it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claimant {
    pub node: Path,
    /// `None` when the caller may not read the claim.
    pub details: Option<Details>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Details {
    pub session: Option<SessionId>,
    pub token: FencingToken,
    pub since_ms: i64,
    pub label: Data,
}

impl Details {
    fn of(claim: &Node) -> Self {
        Self { session: claim.owner(), token: claim.czxid, since_ms: claim.ctime, label: claim.data.clone() }
    }
}

/// How long the line is, and who is in it, in order.
pub fn claimants<'a>(
    view: View<'a>,
    path: &'a Path,
) -> Result<(usize, impl Iterator<Item = Claimant>), Error> {
    let line = view.find(path)?.map(Node::line);
    let claimants = line.into_iter().flat_map(|line| line.iter()).map(move |(name, claim)| Claimant {
        node: path.child(name),
        details: view.may_read(claim).then(|| Details::of(claim)),
    });
    Ok((line.map_or(0, |line| line.len()), claimants))
}
