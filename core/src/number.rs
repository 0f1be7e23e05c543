//! Nodes that hold a number: eight bytes, big-endian, as Curator's DistributedAtomicLong has it.

use crate::execute::Execution;
use crate::guard::Secrecy;
use crate::{Acl, Data, Effect, Error, Lifetime, Path, Permissions};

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

impl Execution<'_> {
    pub fn count(&mut self, path: Path, arithmetic: Arithmetic, acl: Acl) -> Result<Effect, Error> {
        let present = self.view().find(&path)?;
        let add = |number: i64, delta| {
            number.checked_add(delta).ok_or_else(|| {
                Error::Limit(format!("{path} is {number}, and adding {delta} would overflow 64 bits"))
            })
        };
        let mut before = present.map_or(Ok(0), |node| node.data.number(&path))?;
        let after = match arithmetic {
            Arithmetic::Add(delta) => add(before, delta)?,
            Arithmetic::Reserve(count) => {
                before = add(before, present.map_or(0, |counter| self.tree.restore.ids_to_skip(counter)))?;
                add(before, count.into())?
            }
            Arithmetic::Set { expected: Some(expected), .. } if expected != before => {
                return Ok(Effect::Counted { before, after: before });
            }
            Arithmetic::Set { value, .. } => value,
        };
        let data = Data::new(Some(&after.to_be_bytes()))?;
        if present.is_some() {
            self.view().access(&path, Permissions::WRITE)?;
            self.take_over(&path, acl, Secrecy::Shared)?;
            self.write_data(&path, data, None, |_| ())?;
        } else {
            self.ensure(&path.parent().unwrap_or(Path::ROOT), Lifetime::Container, &acl)?;
            self.create_guarded(path, data, acl, Lifetime::Persistent)?;
        }
        Ok(Effect::Counted { before, after })
    }
}
