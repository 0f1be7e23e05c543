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

/// A hold that waits for nothing, and is its plan's one node.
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
        only_node(hold) == Some(&self.node)
    }

    fn evaluate(&self, _: TreeView<'_>, hold: &Hold) -> Result<Verdict<Path>, Error> {
        Ok(Verdict::Granted(first_node(hold)?.clone()))
    }
}

/// It takes the place of a node with the same id, so that the old session's end cannot take the new one away.
pub(crate) fn replace(path: &Path, data: Data, acl: Acl, create: fn(Create) -> Step) -> Plan {
    let group = path.parent().unwrap_or(Path::ROOT);
    let mut plan: Plan = protect(&group, &acl).into_iter().collect();
    plan.extend([
        Step::Ensure { path: group, lifetime: Lifetime::Container, acl: acl.clone() },
        Step::CheckAccess { path: path.clone(), needed: Permissions::WRITE },
        Step::Discard { path: path.clone() },
        create(Create { target: Target::Exact(path.clone()), data, acl, lifetime: Lifetime::Persistent }),
    ]);
    plan
}

pub fn join(member: Path, status: Data, acl: Acl) -> Presence {
    Presence { plan: replace(&member, status, acl, Step::CreateHeld), node: member }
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
