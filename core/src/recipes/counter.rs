//! Counters and ids: a node that holds eight bytes, big-endian, as Curator's DistributedAtomicLong has it.

use crate::transaction::{Secrecy, Transaction};
use crate::tree::{Effect, Lifetime, Node, Restore};
use crate::types::{Acl, Data, Error, Path, Permissions};

/// More ids than a cluster gives out from one counter in a millisecond, on average.
const IDS_PER_MS: i64 = 100_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CounterStep {
    /// A missing counter counts as 0, and is created.
    Change { path: Path, arithmetic: Arithmetic, acl: Acl },
}

impl CounterStep {
    pub(crate) fn apply(self, tx: &mut Transaction<'_>) -> Result<Effect, Error> {
        let Self::Change { path, arithmetic, acl } = self;
        change(tx, path, arithmetic, acl)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add(i64),
    /// Adds a block of ids. After a restore, it first skips those that the old cluster may have given out.
    Reserve(u32),
    /// With `expected`, it leaves any other number as it is.
    Set {
        value: i64,
        expected: Option<i64>,
    },
}

impl Data {
    /// No data is 0.
    pub fn number(&self, path: &Path) -> Result<i64, Error> {
        match self.bytes() {
            [] => Ok(0),
            bytes => bytes.try_into().map(i64::from_be_bytes).map_err(|_| {
                Error::BadArgument(format!("{path} is not a counter: its data is not 8 bytes long"))
            }),
        }
    }
}

fn change(tx: &mut Transaction<'_>, path: Path, arithmetic: Arithmetic, acl: Acl) -> Result<Effect, Error> {
    let present = tx.view().find(&path)?;
    let add = |number: i64, delta| {
        number.checked_add(delta).ok_or_else(|| {
            Error::Limit(format!("{path} is {number}, and adding {delta} would overflow 64 bits"))
        })
    };
    let mut before = present.map_or(Ok(0), |node| node.data.number(&path))?;
    let after = match arithmetic {
        Arithmetic::Add(delta) => add(before, delta)?,
        Arithmetic::Reserve(count) => {
            before = add(before, present.map_or(0, |counter| ids_to_skip(&tx.tree.restore, counter)))?;
            add(before, count.into())?
        }
        Arithmetic::Set { expected: Some(expected), .. } if expected != before => {
            return Ok(Effect::Counted { before, after: before });
        }
        Arithmetic::Set { value, .. } => value,
    };
    let data = Data::new(Some(&after.to_be_bytes()))?;
    if present.is_some() {
        tx.view().access(&path, Permissions::WRITE)?;
        tx.take_over(&path, acl, Secrecy::Shared)?;
        tx.write_data(&path, data, None, |_| ())?;
    } else {
        tx.ensure(&path.parent().unwrap_or(Path::ROOT), Lifetime::Container, &acl)?;
        tx.create_guarded(path, data, acl, Lifetime::Persistent)?;
    }
    Ok(Effect::Counted { before, after })
}

/// How many ids the cluster before a restore may have given out from this counter since its last write.
fn ids_to_skip(restore: &Restore, counter: &Node) -> i64 {
    let unseen_ms = if counter.mzxid < restore.zxid { restore.time.saturating_sub(counter.mtime) } else { 0 };
    unseen_ms.max(0).saturating_mul(IDS_PER_MS)
}
