//! Keeps a recipe's node from being lost or taken over through its parent.
//!
//! In ZooKeeper, deleting a node needs permission on its parent alone. Recipes share open parents, such as
//! `/` and `/config`, so that rule would let anyone replace a protected config, counter or lock. A guarded
//! node's own ACL must agree too.

use super::context::Transaction;
use crate::tree::{Lifetime, Node};
use crate::types::{Acl, ClusterVersion, Error, Path, Permissions};

/// Those who may change a node may delete it.
pub(crate) const OWNERS: Permissions = Permissions(Permissions::WRITE.0 | Permissions::DELETE.0);

/// Whoever may read a queue's item may consume it.
pub(crate) const CONSUMERS: Permissions = Permissions(OWNERS.0 | Permissions::READ.0);

/// The guard of a recipe's folder, which also tells it from a node that only has such a name.
pub(crate) const FOLDER: Permissions = Permissions(OWNERS.0 | Permissions::ADMIN.0);

/// Those who may do more with a node than read it.
const USERS: Permissions = Permissions(Permissions::ALL.0 & !Permissions::READ.0);

/// Everything below these belongs to a recipe, whoever made it.
const RECIPE_ROOTS: [&str; 2] = ["/config/", "/services/"];

impl Node {
    /// Whether it is a folder of a queue or a semaphore, whose ACL follows its parent's.
    pub fn is_folder(&self) -> bool {
        self.guard() == FOLDER
    }

    /// A container with null data, as recipes make for a missing parent.
    pub(crate) fn is_implicit_parent(&self) -> bool {
        self.lifetime() == Lifetime::Container && self.data.is_null()
    }
}

impl Transaction<'_> {
    /// The guard of a short-lived node. One that is open needs none, and so stays small.
    pub fn guard_for(&self, acl: &Acl, guard: Permissions) -> Permissions {
        if self.is_at_least(ClusterVersion::V2) && !acl.is_open() { guard } else { Permissions::NONE }
    }

    /// For a node that its owner created before a recipe used it.
    pub fn guard_if_protected(&mut self, path: &Path) {
        let Some(node) = self.tree.get(path.as_str()).filter(|_| !path.is_root()) else { return };
        if node.guard() == Permissions::NONE
            && self.guard_for(&node.acl, OWNERS) != Permissions::NONE
            && node.acl.allows(self.caller, USERS)
        {
            self.expect_many_changes();
            self.prepare_change();
            self.tree.adjust(path.as_str(), |node| node.set_guard(OWNERS));
        }
    }

    pub fn check_guard(&self, path: &Path, node: &Node) -> Result<(), Error> {
        let is_own = node.owner().is_some() && node.owner() == self.session;
        if is_own || !self.is_at_least(ClusterVersion::V2) {
            return Ok(());
        }
        let is_below_root = || RECIPE_ROOTS.iter().any(|root| path.as_str().starts_with(root));
        match node.guard() {
            Permissions::NONE if is_below_root() => node.acl.require(self.caller, OWNERS, path),
            Permissions::NONE => Ok(()),
            guard => node.acl.require(self.caller, guard, path),
        }
    }
}
