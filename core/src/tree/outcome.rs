//! What came of a command.

use smallvec::SmallVec;

use super::stat::Stat;
use crate::types::{Data, Error, HoldId, Path, Zxid};

/// What one step did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// The node that it created or joined.
    Created {
        path: Path,
        stat: Stat,
    },
    Changed(Stat),
    /// The item that it took, or the instance that it picked.
    Selected {
        path: Path,
        data: Data,
        stat: Stat,
    },
    Counted {
        before: i64,
        after: i64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    pub zxid: Zxid,
    /// One for each step.
    pub effects: SmallVec<Effect, 1>,
    /// Set when the steps took something that the session must release.
    pub hold: Option<HoldId>,
}

impl Committed {
    pub(crate) fn without_effects(zxid: Zxid) -> Self {
        Self { zxid, effects: SmallVec::new(), hold: None }
    }

    /// The stat that the last step to leave one left.
    pub fn last_stat(&self) -> Stat {
        self.effects.iter().rev().find_map(Effect::stat).unwrap_or_default()
    }
}

impl Effect {
    pub fn stat(&self) -> Option<Stat> {
        match self {
            Self::None | Self::Counted { .. } => None,
            Self::Created { stat, .. } | Self::Changed(stat) | Self::Selected { stat, .. } => Some(*stat),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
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
