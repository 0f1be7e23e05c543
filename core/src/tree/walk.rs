//! A walk through a subtree that can stop, and go on later from where it was.

use std::ops::Bound;

use super::node::Node;
use super::view::TreeView;
use crate::types::{Error, Name, Path, names};

type Children<'a> = Box<dyn Iterator<Item = (&'a Name, &'a Node)> + 'a>;

/// Yields each parent before its children, and siblings by name. It does not look below a node that
/// the caller may not read.
pub struct Walk<'a> {
    view: TreeView<'a>,
    open: Vec<(Path, Children<'a>)>,
}

impl<'a> TreeView<'a> {
    /// The descendants whose names the caller may know, starting after the relative path `after`.
    pub fn walk(self, path: &Path, after: &str) -> Result<Walk<'a>, Error> {
        Ok(Walk::new(self, path.clone(), self.read(path)?, after))
    }
}

impl<'a> Walk<'a> {
    fn new(view: TreeView<'a>, mut path: Path, top: &'a Node, after: &str) -> Self {
        let mut walk = Self { view, open: Vec::new() };
        let mut node = top;
        for name in names(after) {
            walk.enter(&path, node, Bound::Excluded(name));
            match node.child(name).filter(|child| view.may_read(child)) {
                Some(child) => (path, node) = (path.child(name), child),
                None => return walk,
            }
        }
        walk.enter(&path, node, Bound::Unbounded);
        walk
    }

    fn enter(&mut self, path: &Path, node: &'a Node, start: Bound<&str>) {
        if node.child_count() > 0 && self.view.may_read(node) {
            self.open.push((path.clone(), Box::new(node.children_from(start))));
        }
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = (Path, &'a Node);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (parent, children) = self.open.last_mut()?;
            if let Some((name, node)) = children.next() {
                let path = parent.child(name);
                self.enter(&path, node, Bound::Unbounded);
                return Some((path, node));
            }
            self.open.pop();
        }
    }
}
