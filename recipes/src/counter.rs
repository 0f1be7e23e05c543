//! Counters and ids. The arithmetic happens as the entry is applied, so no caller ever retries.

use latchd_core::{Acl, Arithmetic, Committed, CounterStep, Effect, Error, Path, Step, TreeView};

use crate::plan::Plan;

/// A change to a counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counted {
    pub before: i64,
    pub after: i64,
}

pub fn change(path: Path, arithmetic: Arithmetic, acl: Acl) -> Plan {
    [Step::Counter(CounterStep::Change { path, arithmetic, acl })].into()
}

pub fn counted(committed: &Committed) -> Counted {
    match committed.effects.last() {
        Some(&Effect::Counted { before, after }) => Counted { before, after },
        _ => Counted::default(),
    }
}

pub fn value(view: TreeView<'_>, path: &Path) -> Result<i64, Error> {
    view.find(path)?.map_or(Ok(0), |counter| counter.data.number(path))
}

/// The counter holds the last id that was given out, so the block starts just after `before`.
pub fn reserve_ids(path: Path, count: u32, acl: Acl) -> Plan {
    change(path, Arithmetic::Reserve(count), acl)
}
