//! Facts about the tree that choose between steps, at the moment when those are applied.

use crate::tree::TreeView;
use crate::types::{Error, Name, Path, Zxid};

/// A node that is missing counts as one with no children.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    ChildrenAtMost(Path, u32),
    HasChild {
        parent: Path,
        prefix: Name,
    },
    /// The children of all these nodes together, leaving out claims and the nodes themselves.
    ItemsAtMost(Vec<Path>, u32),
    /// The node is still the one with this czxid. It needs no permission, since it only guards other steps.
    CreatedAt(Path, Zxid),
}

impl Condition {
    pub fn holds(&self, view: TreeView<'_>) -> Result<bool, Error> {
        Ok(match self {
            Self::ChildrenAtMost(path, most) => {
                view.find(path)?.is_none_or(|node| node.child_count() <= *most as usize)
            }
            Self::HasChild { parent, prefix } => {
                view.find(parent)?.is_some_and(|node| node.children_with(prefix).next().is_some())
            }
            Self::ItemsAtMost(folders, most) => view.count_items(folders)? <= *most as usize,
            Self::CreatedAt(path, czxid) => view.tree.has(path, *czxid),
        })
    }

    pub fn all_hold(conditions: &[Self], view: TreeView<'_>) -> Result<bool, Error> {
        conditions.iter().try_fold(true, |all, condition| Ok(all && condition.holds(view)?))
    }
}
