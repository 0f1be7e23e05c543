//! The READ checks on which something that was read for one caller depends.

use std::cell::RefCell;

use crate::types::{Acl, Caller, Permissions};

/// More would make it as dear to check them as to read again.
const MOST: usize = 16;

/// Another caller who gets the same verdicts would have read the same, so the two can share the result.
#[derive(Debug, Default)]
pub struct Verdicts(Vec<(Acl, bool)>);

impl Verdicts {
    pub fn hold_for(&self, caller: &Caller) -> bool {
        self.0.len() <= MOST
            && self.0.iter().all(|(acl, verdict)| acl.allows(caller, Permissions::READ) == *verdict)
    }

    pub(super) fn note(verdicts: &RefCell<Self>, acl: &Acl, verdict: bool) {
        let Self(noted) = &mut *verdicts.borrow_mut();
        if noted.len() <= MOST && !noted.iter().any(|(known, _)| known.is_same_copy(acl)) {
            noted.push((acl.clone(), verdict));
        }
    }
}
