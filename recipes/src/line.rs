//! The engine of every lock: a line of claims in Curator's layout, each waiting for its turn.

use latchd_core::{Acl, Data, Error, Fate, FencingToken, Join, Name, Path, SessionId, Step, View};
use uuid::Uuid;

use crate::{Plan, Verdict, protect};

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

/// A request for a place in line.
#[derive(Clone, Debug)]
pub struct Claim {
    pub owner: Owner,
    /// Tells others who is asking.
    pub label: Data,
    pub acl: Acl,
    /// How long the lock stays unowned if the session expires while it holds.
    pub delay_ms: u32,
}

impl Claim {
    /// For a line that is the recipe's own node.
    pub(crate) fn plan(&self, path: &Path, marker: &str) -> Plan {
        protect(path, &self.acl).into_iter().chain([self.join(path, marker)]).collect()
    }

    /// For a line that is a folder of the recipe's node.
    pub(crate) fn join_in_folder(&self, folder: &Path, marker: &str) -> [Step; 2] {
        [Step::EnsureFolder { path: folder.clone(), acl: self.acl.clone() }, self.join(folder, marker)]
    }

    fn join(&self, line: &Path, marker: &str) -> Step {
        let fate = if self.delay_ms == 0 { Fate::Ordinary } else { Fate::Lingers(self.delay_ms.into()) };
        let (prefix, data, acl) = (self.owner.prefix(marker), self.label.clone(), self.acl.clone());
        Step::Join(Join { parent: line.clone(), prefix, data, acl, fate })
    }
}

/// Whether the node is a claim in that line, with that marker before its digits.
pub(crate) fn is_claim(node: &Path, line: &Path, marker: &str) -> bool {
    node.split().is_some_and(|(parent, name)| {
        parent == line.as_str() && name.trim_end_matches(|last: char| last.is_ascii_digit()).ends_with(marker)
    })
}

/// A claim whose turn has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub node: Path,
    pub token: FencingToken,
}

/// A claim watches only the nearest one that keeps it waiting. That one's going grants nothing, since it
/// may have been a waiter too, so the line is asked again.
pub(crate) fn turn(view: View<'_>, claim: &Path) -> Result<Verdict<Turn>, Error> {
    let path = claim.parent().unwrap_or(Path::ROOT);
    let line = view.read(&path)?;
    if let Some(ahead) = line.line().blocker_of(claim.name()) {
        return Ok(Verdict::WaitFor(path.child(ahead)));
    }
    let own = line.child(claim.name()).ok_or_else(|| Error::Lost(claim.clone()))?;
    Ok(Verdict::Granted(Turn { node: claim.clone(), token: own.token() }))
}

/// Makes a transaction depend on this token still holding.
pub fn fence(path: Path, token: FencingToken) -> Step {
    Step::CheckHolds { path, token }
}
