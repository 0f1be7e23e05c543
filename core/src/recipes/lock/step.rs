//! The steps of locks.

use super::claims::{Join, check_token, downgrade, join, request_release};
use super::mixing::check_kind;
use crate::transaction::Transaction;
use crate::tree::Effect;
use crate::types::{Data, Error, FencingToken, HoldId, LockKind, Path};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockStep {
    Join(Join),
    /// Fails unless the claim with this token holds. The path is a lock that it holds alone, or the claim.
    CheckToken {
        path: Path,
        token: FencingToken,
    },
    /// Fails if the node has claims of another kind of lock.
    CheckKind {
        path: Path,
        wanted: LockKind,
    },
    /// Asks a claim's owner to release it, if the claim is still there. One that is in no hold gets the note as its
    /// data, unless that is null, since a ZooKeeper client can watch nothing else.
    RequestRelease {
        path: Path,
        note: Data,
    },
    /// Takes the read lock that goes with this hold's write lock, and releases that hold.
    Downgrade {
        hold: HoldId,
    },
}

impl LockStep {
    pub(crate) fn apply(self, tx: &mut Transaction<'_>) -> Result<Effect, Error> {
        match self {
            Self::Join(claim) => return join(tx, claim),
            Self::Downgrade { hold } => return downgrade(tx, hold),
            Self::CheckToken { path, token } => check_token(tx, path, token)?,
            Self::CheckKind { path, wanted } => check_kind(tx, &path, wanted)?,
            Self::RequestRelease { path, note } => request_release(tx, &path, note)?,
        }
        Ok(Effect::None)
    }
}
