//! A fair, reentrant lock: each claim is an ephemeral sequential node, the lowest holds, and every
//! other watches only the one before it.

use latchd_core::{Error, Hold, Mode, Path, View};

use crate::line::{self, Claim, Turn};
use crate::{Plan, Recipe, Verdict, first_node, only_node};

pub struct Lock {
    pub path: Path,
    pub claim: Claim,
}

impl Recipe for Lock {
    type Grant = Turn;

    fn plan(&self) -> Plan {
        self.claim.plan(&self.path, Mode::Plain.marker())
    }

    fn made(&self, hold: &Hold) -> bool {
        only_node(hold).is_some_and(|node| line::is_claim(node, &self.path, Mode::Plain.marker()))
    }

    fn evaluate(&self, view: View<'_>, hold: &Hold) -> Result<Verdict<Turn>, Error> {
        line::turn(view, first_node(hold)?)
    }
}
