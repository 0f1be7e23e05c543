//! The one write: a list of steps that all take effect, or none.
//!
//! Steps are generic, and never named after a recipe.

use crate::{
    Acl, Arithmetic, Condition, Data, Discipline, Error, Fate, FencingToken, Field, Lifetime, Name, Path,
    Permissions, Version,
};

#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// Fails unless the claim with this token holds. The path is a line that it holds alone, or the claim.
    CheckHolds {
        path: Path,
        token: FencingToken,
    },
    /// Fails if the node has claims of another discipline.
    CheckDiscipline {
        path: Path,
        wanted: Discipline,
    },
    /// Fails, in its turn. For a part of a transaction that the door already found wrong.
    Fail(Error),
    /// Its effect is that of the last step that it runs.
    If {
        all: Vec<Condition>,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },

    Create(Create),
    CreateFated(Create, Fate),
    /// Creates whichever of the node and its ancestors are missing, with null data.
    Ensure {
        path: Path,
        lifetime: Lifetime,
        acl: Acl,
    },
    /// Makes sure that the node exists and stays until it is deleted, even if it was only a parent so far.
    Keep {
        path: Path,
        acl: Acl,
    },
    /// Gives this ACL to an open container that is only a parent so far, as if the recipe had created it. One
    /// that is in use, itself or in one of its folders, stays as it is.
    Protect {
        path: Path,
        acl: Acl,
    },
    /// Ensures a recipe's folder, which gets the ACL of its parent. `acl` is for missing ancestors.
    EnsureFolder {
        path: Path,
        acl: Acl,
    },
    /// Gives a node what its data and ACL do not carry. After a create, its effect is the same as that one's.
    SetDetails {
        path: Path,
        /// It is never lowered.
        next_sequence: u64,
        /// A config's revision. Only a node that the same transaction created takes it.
        revision: Option<Version>,
        guard: Option<Guard>,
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

    /// Copies the fields of one JSON object into the one that the node holds.
    SetFields {
        path: Path,
        fields: Data,
    },
    /// Changes the number that the node holds. A missing node counts as 0, and is created.
    Count {
        path: Path,
        arithmetic: Arithmetic,
        acl: Acl,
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
    /// Puts a value on trial beside the present one. Null data withdraws the one that is.
    Propose {
        path: Path,
        data: Data,
        audience: Data,
    },
    /// Sets the data to the value on trial.
    Promote {
        path: Path,
    },
    /// Drops the data and the history, and the node too unless it has children.
    Erase {
        path: Path,
    },

    /// Creates an ephemeral node that goes when this request's hold is released.
    Hold(Create),
    Join(Join),
    /// Asks a claim's owner to let go, if the claim is still there. One that is in no hold gets the note
    /// as its data, unless that is null, since its owner can watch nothing else.
    Ask {
        path: Path,
        note: Data,
    },
    /// Fails if the node's users have agreed on another number, unless it is idle.
    Agree {
        path: Path,
        terms: u32,
        idle: Vec<Condition>,
    },
    /// Removes the first child whose name has this prefix, if there is one. With `aside`, it moves to the
    /// folder of that name, on loan to this request's hold.
    Take {
        parent: Path,
        prefix: Name,
        aside: Option<Name>,
    },
    /// Adds to this request's hold one unit of load on the least used child that has data with all the
    /// wanted fields. A child with the unfit field is passed over, for all callers, until its data changes.
    Borrow {
        parent: Path,
        wanted: Vec<Field>,
        unfit: Field,
    },
    /// Sets a node's share of its parent's load.
    Weigh {
        path: Path,
        weight: u32,
    },
    /// Sets the load that a node has beside what was borrowed.
    Report {
        path: Path,
        load: u32,
    },
}

/// Why deleting a node needs a permission on the node itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// It is a recipe's node, or is reserved for one.
    Recipe,
    /// It is a recipe's folder, whose ACL also follows its parent's.
    Folder,
}

/// Adds to this request's hold the session's claim whose name has this prefix, first putting one at the
/// end of the line if there is none. A claim goes with its last hold. Missing parents become containers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    pub parent: Path,
    pub prefix: Name,
    pub data: Data,
    pub acl: Acl,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Create {
    pub target: Target,
    pub data: Data,
    pub acl: Acl,
    pub lifetime: Lifetime,
}

/// Where a new node goes.
#[derive(Clone, Debug, PartialEq, Eq)]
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
        match self {
            If { then, otherwise, .. } => then.iter().chain(otherwise).any(Self::grows),
            Check { .. }
            | CheckAbsent { .. }
            | CheckBlank { .. }
            | CheckAccess { .. }
            | CheckHolds { .. }
            | CheckDiscipline { .. }
            | Fail(_) => false,
            Delete { .. } | DeleteTree { .. } | Discard { .. } | Erase { .. } | Ask { .. } | Take { .. } => {
                false
            }
            _ => true,
        }
    }

    /// Makes each branch that could grow the tree fail instead.
    pub fn bar_growing_branches(&mut self, why: &Error) {
        let Self::If { then, otherwise, .. } = self else { return };
        for branch in [then, otherwise].into_iter().filter(|branch| branch.iter().any(Self::grows)) {
            *branch = vec![Self::Fail(why.clone())];
        }
    }
}
