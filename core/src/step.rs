//! The one write: a flat list of steps that all take effect, or none.
//!
//! Steps are generic, and never named after a recipe. The log holds them by position, so new
//! variants go at the end.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Acl, Data, Error, FencingToken, HoldId, Lifetime, Name, Path, Permissions, Stat, Version, Zxid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// Fails unless the node exists, at this version if one is given.
    Check {
        path: Path,
        version: Option<Version>,
    },
    /// Fails if the node exists.
    CheckAbsent {
        path: Path,
    },
    /// Fails if the node exists and has data that is not null.
    CheckBlank {
        path: Path,
    },
    /// Fails if the node exists and does not give the caller one of these permissions.
    CheckAccess {
        path: Path,
        needed: Permissions,
    },
    /// Fails unless the first claim in the node's line has this token.
    CheckFirst {
        path: Path,
        token: FencingToken,
    },
    /// Fails, in its turn. For a part of a transaction that the door already found wrong.
    Fail(Error),

    Create(Create),
    /// Creates whichever of the node and its ancestors are missing, with null data.
    Ensure {
        path: Path,
        lifetime: Lifetime,
        acl: Acl,
    },
    SetData {
        path: Path,
        data: Data,
        version: Option<Version>,
    },
    SetAcl {
        path: Path,
        acl: Acl,
        version: Option<Version>,
    },
    Delete {
        path: Path,
        version: Option<Version>,
    },
    DeleteTree {
        path: Path,
        version: Option<Version>,
    },
    /// Deletes the node if it exists.
    Discard {
        path: Path,
    },

    /// Sets the data, and from now on keeps a history. A missing node is created at version 1.
    Revise {
        path: Path,
        data: Data,
        acl: Acl,
    },
    /// Sets the data to what the history has for that version.
    Revert {
        path: Path,
        to: Version,
    },
    /// Drops the data and the history, and the node too unless it has children.
    Erase {
        path: Path,
    },

    /// Creates an ephemeral node that goes when this request's hold is released.
    Hold(Create),
    /// Adds to this request's hold the session's claim whose name has this prefix, first putting
    /// one at the end of the line if there is none. A claim goes with its last hold.
    Join {
        parent: Path,
        prefix: Name,
        data: Data,
        acl: Acl,
    },
    /// Adds to this request's hold one unit of load on the least used child that has data.
    Borrow {
        parent: Path,
    },
    /// Sets a node's share of its parent's load.
    Weigh {
        path: Path,
        weight: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Create {
    pub target: Target,
    pub data: Data,
    pub acl: Acl,
    pub lifetime: Lifetime,
}

/// Where a new node goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Exact(Path),
    /// The parent appends ten digits to the prefix.
    Sequential {
        parent: Path,
        prefix: Name,
    },
}

impl Target {
    /// From a path that still lacks its digits, and so may end in `/`.
    pub fn sequential(text: &str) -> Result<Self, Error> {
        let example = Path::parse(&format!("{text}0000000000"))?;
        let prefix = text.rsplit('/').next().unwrap_or_default().into();
        Ok(Self::Sequential { parent: example.parent().unwrap_or(Path::ROOT), prefix })
    }

    pub fn parent(&self) -> Option<Path> {
        match self {
            Self::Exact(path) => path.parent(),
            Self::Sequential { parent, .. } => Some(parent.clone()),
        }
    }
}

impl Step {
    /// Whether it may need more memory. The others are let through when space has run out.
    pub fn grows(&self) -> bool {
        use Step::*;
        matches!(
            self,
            Create(_)
                | Ensure { .. }
                | SetData { .. }
                | SetAcl { .. }
                | Revise { .. }
                | Revert { .. }
                | Hold(_)
                | Join { .. }
                | Borrow { .. }
        )
    }
}

/// What one step did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    None,
    /// The node that it created or joined.
    Created {
        path: Path,
        stat: Stat,
    },
    Changed(Stat),
    Borrowed {
        path: Path,
        data: Data,
        stat: Stat,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Committed {
    pub zxid: Zxid,
    /// One for each step.
    pub effects: SmallVec<[Effect; 1]>,
    /// Set when the steps took something that the session must release.
    pub hold: Option<HoldId>,
}

impl Committed {
    pub(crate) fn without_effects(zxid: Zxid) -> Self {
        Self { zxid, effects: SmallVec::new(), hold: None }
    }

    /// The nodes that the steps created or joined, each with its stat as it then was.
    pub fn created(&self) -> impl DoubleEndedIterator<Item = (&Path, &Stat)> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Created { path, stat } => Some((path, stat)),
            _ => None,
        })
    }

    /// The stat that the last step to leave one left.
    pub fn last_stat(&self) -> Stat {
        self.effects.iter().rev().find_map(Effect::stat).unwrap_or_default()
    }
}

impl Effect {
    pub fn stat(&self) -> Option<Stat> {
        match self {
            Self::None => None,
            Self::Created { stat, .. } | Self::Changed(stat) | Self::Borrowed { stat, .. } => Some(*stat),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failed {
    /// The step that failed; 0 when the command failed as a whole.
    pub step: usize,
    pub error: Error,
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self { step: 0, error }
    }
}

impl From<Failed> for Error {
    fn from(failed: Failed) -> Self {
        failed.error
    }
}

pub type Outcome = Result<Committed, Failed>;
