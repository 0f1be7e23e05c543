//! How much memory a tree takes. No outcome of a command depends on it.

use imbl::OrdMap;

use super::node::Node;
use crate::types::{Acl, heap};

#[derive(Clone, Default)]
pub(crate) struct Memory {
    bytes: usize,
    /// Of the nodes that have gone, and of the earlier forms of those that have changed.
    discarded: u64,
    /// The one copy of each ACL, and how many nodes have it.
    acls: OrdMap<Acl, u64>,
}

impl Memory {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn discarded(&self) -> u64 {
        self.discarded
    }

    pub fn resize(&mut self, before: usize, after: usize) {
        self.bytes = self.bytes + after - before;
    }

    pub fn add_node(&mut self, name: &str, node: &mut Node) {
        self.bytes += heap::text(name) + node.heap_size();
        self.add_acl(&mut node.acl);
    }

    pub fn remove_node(&mut self, name: &str, node: &Node) {
        let size = heap::text(name) + node.heap_size();
        self.bytes -= size;
        self.discarded += size as u64;
        self.remove_acl(&node.acl);
    }

    /// Every change to a node that has been added goes through here.
    pub fn change_node<T>(&mut self, node: &mut Node, change: impl FnOnce(&mut Node) -> T) -> T {
        let size = node.heap_size();
        let acl = node.acl.clone();
        let (data, data_size) = (node.data.bytes().as_ptr(), node.data.heap_size());
        let result = change(node);
        let replaced = if node.data.bytes().as_ptr() == data { 0 } else { data_size };
        self.discarded += (size_of::<Node>() + replaced) as u64;
        self.resize(size, node.heap_size());
        if !node.acl.is_same_copy(&acl) {
            self.add_acl(&mut node.acl);
            self.remove_acl(&acl);
        }
        result
    }

    fn add_acl(&mut self, acl: &mut Acl) {
        if acl.is_open() {
            return;
        }
        match self.acls.get_key_value_mut(acl) {
            Some((shared, nodes)) => {
                *acl = shared.clone();
                *nodes += 1;
            }
            None => {
                self.bytes += size_of_acl(acl);
                self.acls.insert(acl.clone(), 1);
            }
        }
    }

    fn remove_acl(&mut self, acl: &Acl) {
        if !acl.is_open()
            && let Some(nodes) = self.acls.get_mut(acl)
        {
            *nodes -= 1;
            if *nodes == 0 {
                self.bytes -= size_of_acl(acl);
                self.acls.remove(acl);
            }
        }
    }
}

fn size_of_acl(acl: &Acl) -> usize {
    heap::tree_entry::<(Acl, u64)>() + size_of::<(usize, Vec<()>)>() + acl.size()
}
