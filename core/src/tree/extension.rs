//! The state that a recipe keeps in a node, which the tree carries without knowing its type.
//!
//! It lives in the node so that the node's ACL protects it, a copy of the tree has it, and it goes when the
//! node does. No `Stat` shows it, and no ZooKeeper watch hears of it.
//!
//! Each type also needs a form in `stored/records.rs`. Without one, it is lost when a snapshot is loaded.

use std::any::Any;
use std::fmt::Debug;

use super::stat::Stat;
use crate::types::{Acl, Caller, Data, Zxid};

/// The tree calls these as it changes, whichever protocol asked for the change.
pub(crate) trait Extension: Any + CloneExtension + Debug + Send + Sync {
    /// What it takes of the heap, beside its own box. It is asked around each change, so it must be quick.
    fn heap_size(&self) -> usize {
        0
    }

    /// Whether it gives the node a value, even if the node's data is empty.
    fn is_value(&self) -> bool {
        false
    }

    /// Comes before the node's data is replaced, with the old data.
    fn replacing_data(&mut self, _old: &Data, _stat: &Stat) {}

    /// Comes with each change of the node's data, from cluster version 2.
    fn data_written_by(&mut self, _caller: &Caller) {}

    /// Set if the node's data must fit a schema: the zxid that declared it.
    fn schema_zxid(&self) -> Option<Zxid> {
        None
    }

    fn child_added(&mut self, _name: &str, _data: &Data, _acl: &Acl) {}

    /// Comes after the change, with what the child now has.
    fn child_changed(&mut self, _name: &str, _data: &Data, _acl: &Acl, _has_new_data: bool) {}

    fn child_removed(&mut self, _name: &str) {}

    /// Whether it is dropped with the node's last child.
    fn is_about_children(&self) -> bool {
        false
    }
}

pub(crate) trait CloneExtension {
    fn clone_boxed(&self) -> Box<dyn Extension>;
}

impl<T: Extension + Clone> CloneExtension for T {
    fn clone_boxed(&self) -> Box<dyn Extension> {
        Box::new(self.clone())
    }
}

/// At most one of each type. Their order has no effect.
#[derive(Debug, Default)]
pub(crate) struct Extensions(Vec<Box<dyn Extension>>);

impl Clone for Extensions {
    fn clone(&self) -> Self {
        Self(self.iter().map(CloneExtension::clone_boxed).collect())
    }
}

impl Extensions {
    pub fn get<T: Extension>(&self) -> Option<&T> {
        self.iter().find_map(|extension| (extension as &dyn Any).downcast_ref())
    }

    pub fn get_or_insert_with<T: Extension>(&mut self, make: impl FnOnce() -> T) -> &mut T {
        if self.get::<T>().is_none() {
            self.0.reserve_exact(1);
            self.0.push(Box::new(make()));
        }
        let found = self.iter_mut().find_map(|extension| (extension as &mut dyn Any).downcast_mut());
        found.expect("it was there, or has just been added")
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Extension> {
        self.0.iter().map(|extension| &**extension)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut dyn Extension> {
        self.0.iter_mut().map(|extension| &mut **extension)
    }

    pub fn heap_size(&self) -> usize {
        let boxed = |extension: &dyn Extension| size_of::<Box<dyn Extension>>() + size_of_val(extension);
        self.iter().map(|extension| boxed(extension) + extension.heap_size()).sum()
    }

    pub fn last_child_removed(&mut self) {
        self.0.retain(|extension| !extension.is_about_children());
    }
}
