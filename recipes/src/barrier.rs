//! A barrier, as Curator's DistributedBarrier: it is up for as long as its node exists.

use latchd_core::{Acl, Error, Lifetime, Path, Step, TreeView, Zxid};

use crate::plan::Plan;

pub fn set(path: Path, acl: Acl) -> Plan {
    let parents =
        path.parent().map(|path| Step::Ensure { path, lifetime: Lifetime::Container, acl: acl.clone() });
    parents.into_iter().chain([Step::Keep { path, acl }]).collect()
}

pub fn remove(path: Path) -> Plan {
    [Step::Discard { path }].into()
}

/// Whether it has been up all the time since `zxid`. One that was removed and set again has let its waiters go.
pub fn is_up_since(view: TreeView<'_>, path: &Path, zxid: Zxid) -> Result<bool, Error> {
    Ok(view.find(path)?.is_some_and(|barrier| barrier.czxid <= zxid))
}
