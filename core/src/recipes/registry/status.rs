//! Whether an instance gets work: its drain and its health.
//!
//! Curator knows only the field `enabled`, which is false for either. An unhealthy instance also has the
//! field `unhealthy`, with the reason, and then `drained` if it drains too.

use smol_str::SmolStr;

use super::drains;
use super::fields::{assemble, indexed, values_of, write};
use super::instance::{DRAINED, Decoded, Instance, UNHEALTHY};
use crate::transaction::Transaction;
use crate::tree::{Effect, Node};
use crate::types::{Acl, Data, Error, Path, Permissions};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StatusStep {
    Drain {
        path: Path,
        scope: DrainScope,
    },
    Undrain {
        path: Path,
    },
    /// Comes with the removal of an instance, which checks the permission.
    ForgetDrain {
        path: Path,
    },
    /// `unhealthy` is the reason.
    SetHealth {
        path: Path,
        unhealthy: Option<String>,
    },
}

/// What a drain is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainScope {
    /// The registration if the caller's session made it, and otherwise the id.
    ByCaller,
    /// The caller's own registration, with which the drain ends.
    Registration,
    /// Every registration under the instance's id.
    Id,
}

impl StatusStep {
    pub(crate) fn path(&self) -> &Path {
        let (Self::Drain { path, .. }
        | Self::Undrain { path }
        | Self::ForgetDrain { path }
        | Self::SetHealth { path, .. }) = self;
        path
    }

    pub(crate) fn apply(self, tx: &mut Transaction<'_>) -> Result<Effect, Error> {
        match self {
            Self::Drain { path, scope } => drain(tx, &path, scope)?,
            Self::Undrain { path } => undrain(tx, &path)?,
            Self::ForgetDrain { path } => drains::forget(tx, &path),
            Self::SetHealth { path, unhealthy } => {
                require_own(tx, &path)?;
                let reason = unhealthy.map(|reason| serde_json::Value::from(reason).to_string());
                let old = indexed(tx, &path)?;
                let status = Status { unhealthy: reason.as_ref().map(String::as_bytes), ..Status::of(old) };
                if status != Status::of(old) {
                    let (data, instance) = status.put_in(old)?;
                    tx.despite_quotas(|tx| write(tx, &path, data, &instance))?;
                }
            }
        }
        Ok(Effect::None)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Status<'a> {
    is_draining: bool,
    /// The reason, as JSON.
    unhealthy: Option<&'a [u8]>,
}

impl<'a> Status<'a> {
    fn of(Decoded { data, instance }: Decoded<'a>) -> Self {
        Self { is_draining: instance.is_draining(), unhealthy: instance.reason_json(data) }
    }

    fn put_in(self, old: Decoded<'_>) -> Result<(Data, Instance), Error> {
        let is_disabled = self.is_draining || self.unhealthy.is_some();
        let changes: [(SmolStr, Option<&[u8]>); 3] = [
            ("enabled".into(), Some(if is_disabled { b"false" } else { b"true" })),
            (UNHEALTHY.into(), self.unhealthy),
            (DRAINED.into(), (self.is_draining && self.unhealthy.is_some()).then_some(b"true")),
        ];
        let mut values = values_of(old).unwrap_or_default();
        for (key, value) in &changes {
            match value {
                Some(value) => values.insert(key, value),
                None => values.remove(key),
            };
        }
        let (json, fields) = assemble(values);
        Ok((Data::new(Some(&json))?, Instance { is_disabled, fields: Some(fields), ..old.instance.clone() }))
    }
}

fn is_own(tx: &Transaction<'_>, node: &Node) -> bool {
    tx.session.is_some() && node.owner() == tx.session
}

fn writable<'a>(tx: &'a Transaction<'_>, path: &Path) -> Result<&'a Node, Error> {
    tx.view().read(path)?;
    tx.view().access(path, Permissions::WRITE)
}

/// A provider that has just been replaced must not speak for its successor. For a persistent instance, or a
/// caller with no session such as the holder of a lease, the ACL alone decides.
fn require_own(tx: &Transaction<'_>, path: &Path) -> Result<(), Error> {
    if !tx.tree.get(path.as_str()).is_some_and(|node| is_own(tx, node)) {
        let owner = writable(tx, path)?.owner();
        if owner.is_some() && tx.session.is_some() {
            return Err(Error::Lost(path.clone()));
        }
    }
    Ok(())
}

fn drain(tx: &mut Transaction<'_>, path: &Path, scope: DrainScope) -> Result<(), Error> {
    if scope == DrainScope::Registration {
        require_own(tx, path)?;
    } else {
        let node = writable(tx, path)?;
        if scope == DrainScope::Id || !is_own(tx, node) {
            let acl = node.acl.clone();
            tx.expect_many_changes();
            drains::remember(tx, path, acl)?;
        }
    }
    set_draining(tx, path, true)
}

fn undrain(tx: &mut Transaction<'_>, path: &Path) -> Result<(), Error> {
    match drains::remembered(tx, path).filter(|_| tx.tree.get(path.as_str()).is_none()) {
        Some(drain) => drain.acl.require(tx.caller, Permissions::WRITE, path)?,
        None => {
            writable(tx, path)?;
            set_draining(tx, path, false)?;
        }
    }
    drains::forget(tx, path);
    Ok(())
}

fn set_draining(tx: &mut Transaction<'_>, path: &Path, is_draining: bool) -> Result<(), Error> {
    let old = indexed(tx, path)?;
    let (data, instance) = Status { is_draining, ..Status::of(old) }.put_in(old)?;
    tx.despite_quotas(|tx| write(tx, path, data, &instance)).map(drop)
}

/// Applies a lasting drain to a value that is about to be written, by any protocol. So nobody sees the
/// instance undrained. `acl` is that of a new node.
pub(crate) fn keep_drained(
    tx: &Transaction<'_>,
    path: &Path,
    acl: Option<&Acl>,
    data: &mut Data,
    instance: &mut Instance,
) -> Result<(), Error> {
    let acl = acl.or_else(|| Some(&tx.tree.get(path.as_str())?.acl));
    if acl.is_some_and(|acl| drains::binds(tx, path, acl))
        && instance.fields.is_some()
        && !instance.is_draining()
    {
        let new = Decoded { data, instance };
        (*data, *instance) = Status { is_draining: true, ..Status::of(new) }.put_in(new)?;
    }
    Ok(())
}
