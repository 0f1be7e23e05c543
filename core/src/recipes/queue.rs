//! The queue: items are handed out one at a time, and return unless they are acknowledged.

use crate::transaction::{Transaction, guard};
use crate::tree::{Effect, Event, Lifetime, Node, NodeKind, PartKind, Tree, TreeView, split_sequence};
use crate::types::{ClusterVersion, Data, Error, Name, Path, Permissions, Zxid};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum QueueStep {
    /// Removes the first child whose name has this prefix, if there is one. With a `folder`, the item moves there
    /// and is added to this request's hold. Without, it is gone for good.
    Take { queue: Path, prefix: Name, folder: Option<Name> },
}

impl QueueStep {
    pub(crate) fn apply(self, tx: &mut Transaction<'_>) -> Result<Effect, Error> {
        let Self::Take { queue, prefix, folder } = self;
        take(tx, &queue, &prefix, folder.as_deref())
    }
}

impl TreeView<'_> {
    /// The children of all these nodes together, leaving out claims and the nodes themselves.
    pub fn count_items(self, folders: &[Path]) -> Result<usize, Error> {
        let mut items = 0;
        let mut nested = 0;
        for path in folders {
            if let Some(folder) = self.find(path)? {
                items += folder.child_count() - folder.wait_queue().len();
                nested += usize::from(path.parent().is_some_and(|parent| folders.contains(&parent)));
            }
        }
        Ok(items.saturating_sub(nested))
    }
}

fn take(tx: &mut Transaction<'_>, queue: &Path, prefix: &str, folder: Option<&str>) -> Result<Effect, Error> {
    let Some(queue_node) = tx.view().find(queue)? else { return Ok(Effect::None) };
    let Some((name, item)) = queue_node.children_with(prefix).next() else { return Ok(Effect::None) };
    let path = queue.child(name);
    item.acl.require(tx.caller, Permissions::READ, &path)?;
    let data = item.data.clone();
    let Some(folder) = folder else {
        let stat = item.stat();
        tx.delete(&path, None)?;
        return Ok(Effect::Selected { path, data, stat });
    };
    tx.holder()?;
    let folder = queue.join(folder)?;
    let taken = folder.join(name)?;
    let item = item.clone();
    let acl = queue_node.acl.clone();
    match tx.tree.get(folder.as_str()) {
        Some(folder) if folder.child(name).is_some() => return Err(Error::NodeExists(taken)),
        Some(node) if !node.may_have_children() => return Err(Error::NoChildrenForEphemerals(folder)),
        // The last thing that can fail, so all that follows needs no rollback.
        _ => tx.delete(&path, None)?,
    }
    // Moving an item to `taken/` needs no CREATE permission.
    if tx.tree.get(folder.as_str()).is_none() {
        let mut node = Node::new(Data::NULL, acl, Lifetime::Container, tx.zxid, tx.time);
        if tx.is_at_least(ClusterVersion::V2) {
            node.set_guard(guard::FOLDER);
        }
        tx.tree.insert(&folder, node, tx.events);
    }
    let stat = tx.tree.insert(&taken, moved(item, NodeKind::TakenItem, tx.zxid), tx.events);
    tx.hold(PartKind::Item, taken.clone(), tx.zxid);
    Ok(Effect::Selected { path: taken, data, stat })
}

/// The same item, for another place in the tree.
fn moved(item: Node, kind: NodeKind, zxid: Zxid) -> Node {
    let guard = item.guard();
    let mut node =
        Node { lifetime: Lifetime::Persistent.into(), czxid: zxid, mzxid: zxid, extra: None, ..item };
    node.set_kind(kind);
    node.set_guard(guard);
    node
}

/// Moves an item from a folder to its queue. A delayed one joins the end. A taken one gets its old place, and its
/// version counts the return.
pub(crate) fn make_ready(tree: &mut Tree, path: &Path, zxid: Zxid, events: &mut Vec<Event>) {
    let Some(mut node) = tree.get(path.as_str()).cloned() else { return };
    tree.remove(path, zxid, events);
    let queue = path.parent().and_then(|folder| folder.parent()).unwrap_or(Path::ROOT);
    let Some(queue_node) = tree.get(queue.as_str()) else { return };
    let mut name = match (node.kind(), split_sequence(path.name())) {
        (NodeKind::DelayedItem, Some((prefix, _))) => format!("{prefix}{:010}", queue_node.next_sequence()),
        _ => {
            node.version = node.version.next();
            path.name().to_owned()
        }
    };
    while queue_node.child(&name).is_some() {
        name.push('-');
    }
    tree.insert(&queue.child(&name), moved(node, NodeKind::Ordinary, zxid), events);
}
