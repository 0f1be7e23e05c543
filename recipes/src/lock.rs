//! A fair, reentrant lock: each claim is an ephemeral sequential node, the lowest holds, and every
//! other watches only the one before it.

use latchd_core::{Error, Path, View};

use crate::line::{self, Claim};
use crate::{Plan, Verdict};

pub fn plan(path: Path, claim: Claim) -> Plan {
    line::join(path, "lock-", claim)
}

/// The predecessor's going does not grant the lock: it may have been a waiter too. So ask again.
pub fn evaluate(view: View<'_>, claim: &Path) -> Result<Verdict, Error> {
    let lock = claim.parent().unwrap_or(Path::ROOT);
    Ok(match view.read(&lock)?.line().ahead_of(claim.name()).next() {
        None => Verdict::Granted,
        Some(predecessor) => Verdict::WaitFor(lock.child(predecessor)),
    })
}
