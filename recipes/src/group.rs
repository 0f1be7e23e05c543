//! Group membership, as Curator's GroupMember: each member is the ephemeral node `PATH/ID`, holding its status.

use std::ops::Bound;

use latchd_core::{
    Acl, Create, Data, Error, Hold, Lifetime, Node, Path, Permissions, Step, Target, TreeView,
};

use crate::plan::{Plan, below, protect};
use crate::recipe::{Recipe, Verdict, first_node, only_node};

pub fn member_path(group: &Path, id: &str) -> Result<Path, Error> {
    below(group, "a member's id", id)
}

/// A hold that is its plan's one node. It waits for nothing, unless the plan leaves another's node in place.
pub struct Presence {
    pub(crate) node: Path,
    pub(crate) plan: Plan,
}

impl Recipe for Presence {
    type Grant = Path;

    fn plan(&self) -> Plan {
        self.plan.clone()
    }

    fn made(&self, hold: &Hold) -> bool {
        only_node(hold).or(hold.awaited_path()) == Some(&self.node)
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<Path>, Error> {
        Ok(match hold.awaited_path() {
            None => Verdict::Granted(first_node(hold)?.clone()),
            Some(path) if view.find(path)?.is_some() => Verdict::WaitFor(path.clone()),
            Some(_) => Verdict::Exchange(self.plan.to_vec()),
        })
    }
}

fn ensure_group(member: &Path, acl: &Acl) -> Plan {
    let path = member.parent().unwrap_or(Path::ROOT);
    let protect = protect(&path, acl);
    protect
        .into_iter()
        .chain([Step::Ensure { path, lifetime: Lifetime::Container, acl: acl.clone() }])
        .collect()
}

/// It takes the place of a node with the same id, so that the old session's end cannot take the new one away.
pub(crate) fn replace(path: &Path, data: Data, acl: Acl, create: fn(Create) -> Step) -> Plan {
    let mut plan = ensure_group(path, &acl);
    plan.extend([
        Step::CheckAccess { path: path.clone(), needed: Permissions::WRITE },
        Step::Discard { path: path.clone() },
        create(Create { target: Target::Exact(path.clone()), data, acl, lifetime: Lifetime::Persistent }),
    ]);
    plan
}

pub fn join(member: Path, status: Data, acl: Acl) -> Presence {
    Presence { plan: replace(&member, status, acl, Step::CreateHeld), node: member }
}

/// Waits for a member with the same id to go. Of several that wait, one gets its place.
pub fn join_when_absent(member: Path, status: Data, acl: Acl) -> Presence {
    let mut plan = ensure_group(&member, &acl);
    let target = Target::Exact(member.clone());
    plan.push(Step::CreateHeldWhenAbsent(Create {
        target,
        data: status,
        acl,
        lifetime: Lifetime::Persistent,
    }));
    Presence { plan, node: member }
}

pub fn update(member: Path, status: Data) -> Plan {
    [Step::SetData { path: member, data: status, version: None }].into()
}

/// The members that the caller may read, in order of id after `after`.
pub fn members<'a>(
    view: TreeView<'a>,
    group: &Path,
    after: &str,
) -> Result<impl Iterator<Item = (&'a str, &'a Node)> + use<'a>, Error> {
    let children = view.find(group)?.map(|group| group.children_from(Bound::Excluded(after)));
    Ok(children.into_iter().flatten().filter(move |(_, member)| view.may_read(member)))
}
