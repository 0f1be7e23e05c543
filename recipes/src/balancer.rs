//! Least-load balancing over a registered service. The choice is made as the entry is applied, so it
//! counts the picks of all callers exactly.

use latchd_core::{Committed, Effect, Error, Path, Step};
use smallvec::smallvec;

use crate::Plan;
use crate::registry::Registered;

pub fn plan(service: Path) -> Plan {
    smallvec![Step::Borrow { parent: service }]
}

/// The instance as it was when it was picked.
pub fn picked(committed: &Committed) -> Result<Registered, Error> {
    let Some(Effect::Borrowed { path, data, stat }) = committed.effects.last() else {
        return Err(Error::BadArgument("the request id belongs to a request that is not a pick".into()));
    };
    Registered::parse(path.name(), data, stat)
        .ok_or_else(|| Error::BadArgument(format!("{path} is among the instances, but does not hold one")))
}
