//! Children that are handed out one at a time, for good or on loan.

use crate::execute::Execution;
use crate::line::split_sequence;
use crate::tree::Tree;
use crate::{
    ClusterVersion, Data, Effect, Error, Event, Fate, Lifetime, Node, Path, Permissions, View, Zxid, guard,
};

/// A queue's folder for delayed items and consumers that wait.
pub const WAITING: &str = "waiting";
/// A queue's folder for items that are not yet acknowledged.
pub const TAKEN: &str = "taken";

impl View<'_> {
    /// The children of all these nodes together, leaving out claims and the nodes themselves.
    pub fn count_items(self, folders: &[Path]) -> Result<usize, Error> {
        let (mut items, mut nested) = (0, 0);
        for path in folders {
            if let Some(folder) = self.find(path)? {
                items += folder.child_count() - folder.line().len();
                nested += usize::from(path.parent().is_some_and(|parent| folders.contains(&parent)));
            }
        }
        Ok(items.saturating_sub(nested))
    }
}

impl Execution<'_> {
    pub fn take(&mut self, parent: &Path, prefix: &str, aside: Option<&str>) -> Result<Effect, Error> {
        let Some(shelf) = self.view().find(parent)? else { return Ok(Effect::None) };
        let Some((name, item)) = shelf.children_with(prefix).next() else { return Ok(Effect::None) };
        let (path, acl) = (parent.child(name), shelf.acl.clone());
        item.acl.require(self.caller, Permissions::READ, &path)?;
        let (data, stat) = (item.data.clone(), item.stat());
        let Some(aside) = aside else {
            self.delete(&path, None)?;
            return Ok(Effect::Borrowed { path, data, stat });
        };
        self.holder()?;
        let folder = parent.join(aside)?;
        let (lent, item) = (folder.join(name)?, item.clone());
        match self.tree.get(folder.as_str()) {
            Some(folder) if folder.child(name).is_some() => return Err(Error::NodeExists(lent)),
            Some(node) if !node.may_have_children() => return Err(Error::NoChildrenForEphemerals(folder)),
            _ => self.delete(&path, None)?,
        }
        // Whoever may take an item needs no leave to set it aside.
        if self.tree.get(folder.as_str()).is_none() {
            let mut node = Node::new(Data::NULL, acl, Lifetime::Container, self.zxid, self.time);
            if self.is_at_least(ClusterVersion::V2) {
                node.set_guard(guard::FOLDER);
            }
            self.tree.insert(&folder, node, self.events);
        }
        let stat = self.tree.insert(&lent, item.moved(Fate::Lent, self.zxid), self.events);
        self.lend(lent.clone());
        Ok(Effect::Borrowed { path: lent, data, stat })
    }
}

impl Node {
    /// The same value, for another place in the tree.
    fn moved(self, fate: Fate, zxid: Zxid) -> Self {
        let guard = self.marks().guard;
        let mut node = Self { lifetime: Lifetime::Persistent, czxid: zxid, mzxid: zxid, annex: None, ..self };
        node.set_fate(fate);
        node.set_guard(guard);
        node
    }
}

impl Tree {
    /// Moves a node to its grandparent. One that was lent gets its old place, and its version counts the return.
    pub fn move_up(&mut self, path: &Path, zxid: Zxid, events: &mut Vec<Event>) {
        let Some(mut node) = self.get(path.as_str()).cloned() else { return };
        self.remove(path, zxid, events);
        let home = path.parent().and_then(|folder| folder.parent()).unwrap_or(Path::ROOT);
        let Some(shelf) = self.get(home.as_str()) else { return };
        let mut name = match (node.marks().fate, split_sequence(path.name())) {
            (Fate::MovesUp, Some((prefix, _))) => format!("{prefix}{:010}", shelf.next_sequence()),
            _ => {
                node.version = node.version.next();
                path.name().to_owned()
            }
        };
        while shelf.child(&name).is_some() {
            name.push('-');
        }
        self.insert(&home.child(&name), node.moved(Fate::Ordinary, zxid), events);
    }
}
