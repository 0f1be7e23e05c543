//! A fair read-write lock: a writer waits for all claims before it, and a reader for the writers among them.
//!
//! A writer that also asks to read gets a claim with its own number and token, so no waiting writer
//! comes between the two.

use latchd_core::{Error, Hold, Mode, Path, View};

use crate::line::{self, Claim, Turn};
use crate::{Plan, Recipe, Verdict, first_node, only_node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    fn marker(self) -> &'static str {
        if self == Self::Read { Mode::Read.marker() } else { Mode::Write.marker() }
    }
}

pub struct ReadWriteLock {
    pub path: Path,
    pub access: Access,
    pub claim: Claim,
}

impl Recipe for ReadWriteLock {
    type Grant = Turn;

    fn plan(&self) -> Plan {
        self.claim.plan(&self.path, self.access.marker())
    }

    fn made(&self, hold: &Hold) -> bool {
        only_node(hold).is_some_and(|node| line::is_claim(node, &self.path, self.access.marker()))
    }

    fn evaluate(&self, view: View<'_>, hold: &Hold) -> Result<Verdict<Turn>, Error> {
        line::turn(view, first_node(hold)?)
    }
}
