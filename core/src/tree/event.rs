//! A change to one node, for those who watch.

use super::node::Node;
use super::stat::Stat;
use crate::types::{Acl, Caller, Data, Path, Permissions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Created,
    DataChanged,
    AclChanged,
    /// A change to what a recipe keeps in the node. No ZooKeeper watch hears of it.
    RecipeStateChanged,
    Deleted,
}

/// A change to one node, with the node as it then was. A creation or a deletion also changes the
/// children of its parent.
#[derive(Clone, Debug)]
pub struct Event {
    pub kind: EventKind,
    pub path: Path,
    pub data: Data,
    pub stat: Stat,
    pub acl: Acl,
    pub parent_acl: Acl,
}

impl Event {
    pub fn new(kind: EventKind, path: Path, node: &Node, parent_acl: Acl) -> Self {
        let data = if kind == EventKind::Deleted { Data::NULL } else { node.data.clone() };
        Self { kind, path, data, stat: node.stat(), acl: node.acl.clone(), parent_acl }
    }

    pub fn changes_children(&self) -> bool {
        matches!(self.kind, EventKind::Created | EventKind::Deleted)
    }

    pub fn may_read(&self, caller: &Caller) -> bool {
        self.acl.allows(caller, Permissions::READ)
    }

    pub fn may_read_parent(&self, caller: &Caller) -> bool {
        self.parent_acl.allows(caller, Permissions::READ)
    }
}
