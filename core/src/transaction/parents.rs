//! The nodes that recipes make on the way to their own, and what becomes of one that a recipe then uses itself.

use super::context::Transaction;
use super::folder::FOLDER_NAMES;
use super::guard::{FOLDER, OWNERS};
use super::nodes::{Create, Target};
use crate::tree::{Effect, Extension, Lifetime, Node};
use crate::types::{Acl, ClusterVersion, Data, Error, Path, Permissions};

/// What a write that names an ACL does to a node that has a value already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Secrecy {
    /// The node keeps its ACL, so that its other users can go on.
    Shared,
    /// The new value must not be more public than its writer asked.
    Secret,
}

impl Node {
    /// Whether its children are all nodes of other recipes, and none is a claim, an item or a member.
    fn has_only_nested_recipes(&self) -> bool {
        self.wait_queue().is_empty()
            && self.children().all(|(_, child)| match child.lifetime() {
                Lifetime::Container => true,
                Lifetime::Persistent => child.guard() == OWNERS,
                Lifetime::Ephemeral(_) | Lifetime::Ttl(_) => false,
            })
    }
}

impl Transaction<'_> {
    pub fn ensure(&mut self, path: &Path, lifetime: Lifetime, acl: &Acl) -> Result<(), Error> {
        let missing: Vec<_> = path.upwards().take_while(|path| self.tree.get(path).is_none()).collect();
        // Only recipes ask for containers.
        let is_for_recipe = lifetime == Lifetime::Container;
        if is_for_recipe && missing.is_empty() {
            self.guard_if_protected(path);
        }
        for path in missing.into_iter().rev() {
            self.expect_many_changes();
            let path = Path::parse(path)?;
            let acl = acl.clone();
            if is_for_recipe {
                self.create_guarded(path, Data::NULL, acl, lifetime)?;
            } else {
                self.create(Create { target: Target::Exact(path), data: Data::NULL, acl, lifetime }, |_| ())?;
            }
        }
        Ok(())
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

    /// Comes before a recipe writes on a node that exists, perhaps only as a parent of others. The node then
    /// lasts, and is protected, as if the recipe had created it.
    pub fn take_over(&mut self, path: &Path, acl: Acl, secrecy: Secrecy) -> Result<(), Error> {
        let Some(node) = self.tree.get(path.as_str()).filter(|_| self.is_at_least(ClusterVersion::V2)) else {
            return Ok(());
        };
        let is_container = node.lifetime() == Lifetime::Container;
        let is_blank = node.data.bytes().is_empty() && !node.extensions().any(Extension::is_value);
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
            (folder.lifetime() == Lifetime::Container || folder.data.is_null()) && !folder.is_folder()
        };
        let Some(folder) = self.tree.get(path.as_str()).filter(is_unmarked) else { return };
        // Its users may need the ACL that they gave it, to remove what they have there.
        if folder.acl != acl && !(folder.acl.is_open() && folder.child_count() == 0) {
            return;
        }
        let differs = folder.acl != acl;
        self.prepare_change();
        self.tree.adjust(path.as_str(), |folder| folder.set_guard(FOLDER));
        if differs {
            self.write_acl(path, acl);
        }
    }

    pub fn keep(&mut self, path: Path, acl: Acl) -> Result<(), Error> {
        let Some(node) = self.tree.get(path.as_str()) else {
            return self.create_guarded(path, Data::NULL, acl, Lifetime::Persistent).map(drop);
        };
        if let Some(parent) = path.parent().filter(|_| node.lifetime() == Lifetime::Container) {
            self.view().access(&parent, Permissions::CREATE)?;
        }
        self.take_over(&path, acl, Secrecy::Shared)
    }
}
