//! Keeps a recipe's node from being lost or taken over through its parent.
//!
//! In ZooKeeper, deleting a node needs permission on its parent alone. Recipes share open parents, such as
//! `/` and `/config`, so that rule would let anyone replace a protected config, counter or lock. A guarded
//! node's own ACL must agree too.

use crate::execute::Execution;
use crate::{
    Acl, ClusterVersion, Create, Data, Discipline, Effect, Error, Lifetime, Node, Path, Permissions, TAKEN,
    Target, WAITING,
};

/// Those who may change a node may delete it.
pub(crate) const OWNERS: Permissions = Permissions(Permissions::WRITE.0 | Permissions::DELETE.0);
/// Whoever may read a queue's item may consume it.
pub(crate) const CONSUMERS: Permissions = Permissions(OWNERS.0 | Permissions::READ.0);

/// The guard of a recipe's folder, which also tells it from a node that only has such a name.
pub(crate) const FOLDER: Permissions = Permissions(OWNERS.0 | Permissions::ADMIN.0);
const FOLDER_NAMES: [&str; 4] = [Discipline::LEASES, Discipline::APPLICANTS, WAITING, TAKEN];
/// Those who may do more with a node than read it.
const USERS: Permissions = Permissions(Permissions::ALL.0 & !Permissions::READ.0);

/// Everything below these belongs to a recipe, whoever made it.
const RECIPE_ROOTS: [&str; 2] = ["/config/", "/services/"];

/// What a write that names an ACL does to a node that has a value already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Secrecy {
    /// The node keeps its ACL, so that its other users can go on.
    Shared,
    /// The new value must not be more public than its writer asked.
    Secret,
}

impl Node {
    /// Whether it is a folder of a queue or a semaphore, whose ACL follows its parent's.
    pub fn is_folder(&self) -> bool {
        self.marks().guard == FOLDER
    }

    /// A container with null data, as recipes make for a missing parent.
    pub(crate) fn is_implicit_parent(&self) -> bool {
        self.lifetime == Lifetime::Container && self.data.is_null()
    }

    /// Whether its children are all nodes of other recipes, and none is a claim, an item or a member.
    fn has_only_nested_recipes(&self) -> bool {
        self.line().is_empty()
            && self.children().all(|(_, child)| match child.lifetime {
                Lifetime::Container => true,
                Lifetime::Persistent => child.marks().guard == OWNERS,
                Lifetime::Ephemeral(_) | Lifetime::Ttl(_) => false,
            })
    }
}

impl Execution<'_> {
    /// The guard of a short-lived node. One that is open needs none, and so stays small.
    pub fn guard_for(&self, acl: &Acl, guard: Permissions) -> Permissions {
        if self.is_at_least(ClusterVersion::V2) && !acl.is_open() { guard } else { Permissions::NONE }
    }

    /// It is guarded even while it is open, since it may get an ACL later.
    pub fn create_guarded(
        &mut self,
        path: Path,
        data: Data,
        acl: Acl,
        lifetime: Lifetime,
    ) -> Result<Effect, Error> {
        let guard = if self.is_at_least(ClusterVersion::V2) { OWNERS } else { Permissions::NONE };
        self.create(Create { target: Target::Exact(path), data, acl, lifetime }, |node| node.set_guard(guard))
    }

    /// For a node that its owner created before a recipe used it.
    pub fn guard_if_protected(&mut self, path: &Path) {
        let Some(node) = self.tree.get(path.as_str()).filter(|_| !path.is_root()) else { return };
        if node.marks().guard == Permissions::NONE
            && self.guard_for(&node.acl, OWNERS) != Permissions::NONE
            && node.acl.allows(self.caller, USERS)
        {
            self.expect_many_changes();
            self.prepare_change();
            self.tree.get_mut(path.as_str()).set_guard(OWNERS);
        }
    }

    pub fn check_guard(&self, path: &Path, node: &Node) -> Result<(), Error> {
        let is_own = node.owner().is_some() && node.owner() == self.session;
        if is_own || !self.is_at_least(ClusterVersion::V2) {
            return Ok(());
        }
        let is_below_root = || RECIPE_ROOTS.iter().any(|root| path.as_str().starts_with(root));
        match node.marks().guard {
            Permissions::NONE if is_below_root() => node.acl.require(self.caller, OWNERS, path),
            Permissions::NONE => Ok(()),
            guard => node.acl.require(self.caller, guard, path),
        }
    }

    /// Comes before a recipe writes on a node that exists, perhaps only as a parent of others. The node then
    /// lasts, and is protected, as if the recipe had created it.
    pub fn take_over(&mut self, path: &Path, acl: Acl, secrecy: Secrecy) -> Result<(), Error> {
        let Some(node) = self.tree.get(path.as_str()).filter(|_| self.is_at_least(ClusterVersion::V2)) else {
            return Ok(());
        };
        let is_container = node.lifetime == Lifetime::Container;
        let is_blank = node.data.bytes().is_empty() && !node.keeps_history();
        let would_leak = secrecy == Secrecy::Secret && node.acl.is_more_public_than(&acl);
        if !acl.is_open() && acl != node.acl && (is_blank || would_leak) {
            self.expect_many_changes();
            // First, so that no event shows the new value under the old ACL.
            self.set_acl(path, acl, None)?;
        }
        if is_container {
            self.expect_many_changes();
            self.prepare_change();
            self.tree.make_persistent(path);
        }
        self.guard_if_protected(path);
        Ok(())
    }

    pub fn protect(&mut self, path: &Path, acl: Acl) {
        let is_free = |node: &Node| {
            let folders = FOLDER_NAMES.into_iter().filter_map(|name| node.child(name));
            node.is_implicit_parent()
                && node.acl.is_open()
                && folders.chain([node]).all(Node::has_only_nested_recipes)
        };
        if self.tree.get(path.as_str()).is_some_and(is_free) {
            self.prepare_change();
            self.write_acl(path, acl);
        }
    }

    pub fn ensure_folder(&mut self, folder: &Path, acl: &Acl) -> Result<(), Error> {
        let path = folder.parent().unwrap_or(Path::ROOT);
        self.expect_many_changes();
        self.ensure(&path, Lifetime::Container, acl)?;
        let acl = self.view().access(&path, Permissions::CREATE)?.acl.clone();
        match self.tree.get(folder.as_str()) {
            None => {
                let target = Target::Exact(folder.clone());
                let create = Create { target, data: Data::NULL, acl, lifetime: Lifetime::Container };
                self.create(create, |node| node.set_guard(FOLDER))?;
            }
            Some(_) => self.adopt_folder(folder, acl),
        }
        Ok(())
    }

    /// For a folder that another library or an earlier version made. `acl` is that of its recipe's node.
    fn adopt_folder(&mut self, path: &Path, acl: Acl) {
        let is_unmarked = |folder: &&Node| {
            (folder.lifetime == Lifetime::Container || folder.data.is_null()) && !folder.is_folder()
        };
        let Some(folder) = self.tree.get(path.as_str()).filter(is_unmarked) else { return };
        // Its users may need the ACL that they gave it, to remove what they have there.
        if folder.acl != acl && !(folder.acl.is_open() && folder.child_count() == 0) {
            return;
        }
        let differs = folder.acl != acl;
        self.prepare_change();
        self.tree.get_mut(path.as_str()).set_guard(FOLDER);
        if differs {
            self.write_acl(path, acl);
        }
    }

    /// A busy folder never empties, so it would keep out a user whom its recipe's node has just let in. One that
    /// was given an ACL of its own keeps that.
    pub fn pass_acl_to_folders(&mut self, path: &Path, acl: &Acl) {
        for name in FOLDER_NAMES {
            let follows = |node: &Node| {
                node.child(name).is_some_and(|folder| folder.is_folder() && folder.acl == node.acl)
            };
            if self.tree.get(path.as_str()).is_some_and(follows) {
                self.write_acl(&path.child(name), acl.clone());
            }
        }
    }

    pub fn keep(&mut self, path: Path, acl: Acl) -> Result<(), Error> {
        let Some(node) = self.tree.get(path.as_str()) else {
            return self.create_guarded(path, Data::NULL, acl, Lifetime::Persistent).map(drop);
        };
        if let Some(parent) = path.parent().filter(|_| node.lifetime == Lifetime::Container) {
            self.view().access(&parent, Permissions::CREATE)?;
        }
        self.take_over(&path, acl, Secrecy::Shared)
    }
}
