//! The names of services as DNS compares them: from the right, and ignoring case.

use std::ops::Bound;

use crate::tree::{Extension, Node};
use crate::types::{Acl, Data, Name, SmallSet, heap};

/// Kept in `/services`. Each name comes after itself reversed and in lower case.
#[derive(Clone, Debug, Default)]
pub(super) struct ServiceNames {
    names: SmallSet<(Name, Name)>,
    text_size: usize,
}

fn folded(name: &str) -> Name {
    name.chars().rev().map(|character| character.to_ascii_lowercase()).collect()
}

impl ServiceNames {
    pub fn of(root: &Node) -> Self {
        let mut names = Self::default();
        root.children().for_each(|(name, service)| names.child_added(name, &service.data, &service.acl));
        names
    }
}

impl Extension for ServiceNames {
    fn heap_size(&self) -> usize {
        self.names.heap_size() + self.text_size
    }

    fn child_added(&mut self, name: &str, _: &Data, _: &Acl) {
        self.text_size += 2 * heap::text(name);
        self.names.insert((folded(name), name.into()), ());
    }

    fn child_removed(&mut self, name: &str) {
        self.text_size -= 2 * heap::text(name);
        self.names.remove(&(folded(name), name.into()));
    }

    fn is_about_children(&self) -> bool {
        true
    }
}

impl Node {
    /// For `/services`: the names that end so, ignoring case. Those that have nothing more come first.
    pub fn services_ending_with<'a>(&'a self, suffix: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let start = (folded(suffix), Name::default());
        let later =
            self.extension::<ServiceNames>().map(|index| index.names.iter_from(Bound::Included(&start)));
        let ending =
            later.into_iter().flatten().take_while(move |((folded, _), ())| folded.starts_with(&*start.0));
        ending.map(|((_, name), ())| name.as_str())
    }
}
