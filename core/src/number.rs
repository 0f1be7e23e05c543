//! Nodes that hold a number: eight bytes, big-endian, as Curator's DistributedAtomicLong has it.

use crate::execute::Execution;
use crate::guard::Secrecy;
use crate::{Acl, Data, Effect, Error, Lifetime, Path, Permissions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add(i64),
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
        let present = self.view().find(&path)?.map(|node| node.data.number(&path)).transpose()?;
        let before = present.unwrap_or(0);
        let after = match arithmetic {
            Arithmetic::Add(delta) => (before.checked_add(delta)).ok_or_else(|| {
                Error::Limit(format!("{path} is {before}, and adding {delta} would overflow 64 bits"))
            })?,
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
