//! Published configuration. The value of `NAME` is the data of `/config/NAME`, its revision is that
//! node's version, and null data is no value, as on a node that only leads to other names.

use latchd_core::{
    Acl, ConfigStep, Data, Error, Lifetime, Path, Revision, Schema, Step, TreeView, Version, Zxid, limits,
};

use crate::plan::{Plan, constant, ensure_shared_root};

pub(crate) const ROOT: &str = "/config";

pub fn root() -> Path {
    constant(ROOT)
}

pub fn path(name: &str) -> Result<Path, Error> {
    Ok(constant(ROOT).join(name)?)
}

pub fn is_config(path: &Path) -> bool {
    path.as_str().strip_prefix(ROOT).is_some_and(|rest| rest.starts_with('/'))
}

/// Revision 0 stands for no value.
fn expect(path: &Path, revision: Option<Version>) -> Plan {
    let check = |revision| match revision {
        Version(0) => Step::CheckBlank { path: path.clone() },
        _ => Step::Check { path: path.clone(), version: Some(revision) },
    };
    revision.map(check).into_iter().collect()
}

pub fn publish(path: Path, value: Data, expected: Option<Version>, acl: Acl) -> Plan {
    let mut plan = expect(&path, expected);
    plan.push(ensure_shared_root(ROOT));
    plan.extend(path.parent().map(|path| Step::Ensure {
        path,
        lifetime: Lifetime::Persistent,
        acl: acl.clone(),
    }));
    plan.push(Step::Config(ConfigStep::Publish { path, data: value, acl }));
    plan
}

pub fn rollback(path: Path, to: Version, expected: Option<Version>) -> Plan {
    expect(&path, expected).into_iter().chain([Step::Config(ConfigStep::RollBack { path, to })]).collect()
}

pub fn delete(path: Path, expected: Option<Version>) -> Plan {
    expect(&path, expected).into_iter().chain([Step::Config(ConfigStep::Delete { path })]).collect()
}

/// Adds the message, unless that is empty, to a plan that writes a value or a gray release.
pub fn with_message(mut plan: Plan, path: Path, message: &str) -> Result<Plan, Error> {
    Error::check_size("the message", message.len(), limits::MESSAGE_BYTES)?;
    if !message.is_empty() {
        plan.push(Step::Config(ConfigStep::SetMessage { path, message: message.into() }));
    }
    Ok(plan)
}

/// `validated` is the node's `values_zxid` when its values were found to fit the schema.
pub fn set_schema(path: Path, schema: Option<Schema>, validated: Zxid, acl: Acl) -> Plan {
    let mut plan = Plan::new();
    if schema.is_some() {
        plan.push(ensure_shared_root(ROOT));
        plan.push(Step::Ensure { path: path.clone(), lifetime: Lifetime::Persistent, acl });
    }
    plan.push(Step::Config(ConfigStep::SetSchema { path, schema, validated }));
    plan
}

pub fn current(view: TreeView<'_>, path: &Path) -> Result<Option<Revision>, Error> {
    Ok(view.find(path)?.and_then(|node| node.revision()))
}

/// The present revision, or an earlier one.
pub fn get(view: TreeView<'_>, path: &Path, revision: Option<Version>) -> Result<Revision, Error> {
    match revision {
        None => current(view, path)?.ok_or_else(|| Error::NoNode(path.clone())),
        Some(wanted) => view.revision(path, wanted),
    }
}

/// Oldest first, ending with the present one.
pub fn history(view: TreeView<'_>, path: &Path) -> Result<Vec<Revision>, Error> {
    let revisions: Vec<_> = view.read(path)?.revisions().collect();
    if revisions.is_empty() { Err(Error::NoNode(path.clone())) } else { Ok(revisions) }
}

/// The revisions published after `zxid`, or `None` if the history cannot show that they are all.
pub fn published_after(view: TreeView<'_>, path: &Path, zxid: Zxid) -> Result<Option<Vec<Revision>>, Error> {
    let revisions = view.find(path)?.into_iter().flat_map(|node| node.revisions());
    let (before, after): (Vec<_>, Vec<_>) = revisions.partition(|revision| revision.zxid <= zxid);
    Ok((!before.is_empty() && current(view, path)?.is_some()).then_some(after))
}

/// The names that have a value the caller may read, at or below `under`, in order after `after`.
pub fn names<'a>(
    view: TreeView<'a>,
    under: &str,
    after: &str,
) -> Result<impl Iterator<Item = String> + use<'a>, Error> {
    let root = constant(ROOT);
    let top = if under.is_empty() { root.clone() } else { path(under)? };
    let own = view.find(&top)?.map(|node| (top.clone(), node));
    let below = match &own {
        Some(_) => Some(view.walk(&top, after.strip_prefix(under).unwrap_or_default())?),
        None => None,
    };
    let nodes =
        own.filter(|_| after.is_empty() && !under.is_empty()).into_iter().chain(below.into_iter().flatten());
    let values = nodes.filter(move |(_, node)| view.may_read(node) && !node.data.is_null());
    Ok(values.filter_map(move |(path, _)| path.below(&root).map(str::to_owned)))
}
