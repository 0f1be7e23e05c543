//! A walk through a subtree that can stop, and go on later from where it was.

use std::ops::Bound;

use super::node::Node;
use super::view::TreeView;
use crate::types::{Error, Path, names};

type Children<'a> = Box<dyn Iterator<Item = (&'a str, &'a Node)> + 'a>;

/// Yields each parent before its children, and siblings by name. It does not look below a node that
/// the caller may not read.
pub struct Walk<'a> {
    view: TreeView<'a>,
    is_wanted: fn(&Node) -> bool,
    open: Vec<(Path, Children<'a>)>,
}

impl<'a> TreeView<'a> {
    /// The descendants whose names the caller may know, starting after the relative path `after`.
    pub fn walk(self, path: &Path, after: &str) -> Result<Walk<'a>, Error> {
        self.walk_where(path, after, |_| true)
    }

    /// The same, but it passes over each node that is not wanted, and all below that.
    pub fn walk_where(
        self,
        path: &Path,
        after: &str,
        is_wanted: fn(&Node) -> bool,
    ) -> Result<Walk<'a>, Error> {
        Ok(Walk { view: self, is_wanted, open: Vec::new() }.start(path.clone(), self.read(path)?, after))
    }
}

impl<'a> Walk<'a> {
    fn start(mut self, mut path: Path, top: &'a Node, after: &str) -> Self {
        let mut node = top;
        for name in names(after) {
            self.enter(&path, node, Bound::Excluded(name));
            match node.child(name).filter(|child| self.view.may_read(child)) {
                Some(child) => (path, node) = (path.child(name), child),
                None => return self,
            }
        }
        self.enter(&path, node, Bound::Unbounded);
        self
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
            if let Some((name, node)) = children.find(|(_, node)| (self.is_wanted)(node)) {
                let path = parent.child(name);
                self.enter(&path, node, Bound::Unbounded);
                return Some((path, node));
            }
            self.open.pop();
        }
    }
}
