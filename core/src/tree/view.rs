//! The tree as one caller may read it.

use std::cell::RefCell;
use std::net::IpAddr;

use super::data_tree::Tree;
use super::event::Event;
use super::node::Node;
use super::session::Sessions;
use super::stat::Stat;
use super::verdicts::Verdicts;
use crate::types::{Acl, AclEntry, Caller, Error, Path, Permissions};

/// READ on a node gives its data, its stat and the names of its children. Code that goes from a node
/// to a child must ask `may_read` before it shows more of that child than its name.
#[derive(Clone, Copy)]
pub struct TreeView<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) caller: &'a Caller,
    pub(crate) sessions: &'a Sessions,
    pub(crate) verdicts: Option<&'a RefCell<Verdicts>>,
}

impl<'a> TreeView<'a> {
    /// The node, if the caller has one of these permissions on it.
    pub fn access(self, path: &Path, needed: Permissions) -> Result<&'a Node, Error> {
        let node = self.tree.get(path.as_str()).ok_or_else(|| Error::NoNode(path.clone()))?;
        node.acl.require(self.caller, needed, path)?;
        Ok(node)
    }

    pub fn read(self, path: &Path) -> Result<&'a Node, Error> {
        let node = self.tree.get(path.as_str()).ok_or_else(|| Error::NoNode(path.clone()))?;
        self.require(&node.acl, path).map(|()| node)
    }

    /// Like `read`, for a node that need not exist.
    pub fn find(self, path: &Path) -> Result<Option<&'a Node>, Error> {
        match self.read(path) {
            Err(Error::NoNode(_)) => Ok(None),
            found => found.map(Some),
        }
    }

    pub fn may_read(self, node: &Node) -> bool {
        self.allows_read(&node.acl)
    }

    pub fn allows_read(self, acl: &Acl) -> bool {
        let verdict = acl.allows(self.caller, Permissions::READ);
        if let Some(verdicts) = self.verdicts.filter(|_| !acl.is_open()) {
            Verdicts::note(verdicts, acl, verdict);
        }
        verdict
    }

    fn require(self, acl: &Acl, path: &Path) -> Result<(), Error> {
        let refusal = || Error::NoAuth { path: path.clone(), needed: Permissions::READ };
        self.allows_read(acl).then_some(()).ok_or_else(refusal)
    }

    /// Runs `read`, and also gives the verdicts of its READ checks. It must make them all through the view.
    pub fn noting_verdicts<T>(self, read: impl FnOnce(TreeView<'_>) -> T) -> (T, Verdicts) {
        let verdicts = RefCell::default();
        let result = read(TreeView { verdicts: Some(&verdicts), ..self });
        (result, verdicts.into_inner())
    }

    pub fn caller(self) -> &'a Caller {
        self.caller
    }

    /// Fails unless the caller could read the node at the time of the event.
    pub fn require_read(self, event: &Event) -> Result<(), Error> {
        self.require(&event.acl, &event.path)
    }

    /// Where the session that owns the node last connected from.
    pub fn address_of_owner(self, node: &Node) -> Option<IpAddr> {
        self.sessions.get(&node.owner()?)?.address
    }

    /// Password digests are hidden from a caller without ADMIN.
    pub fn acl(self, path: &Path) -> Result<(Vec<AclEntry>, Stat), Error> {
        let node = self.access(path, Permissions::READ | Permissions::ADMIN)?;
        let mut entries = node.acl.entries().to_vec();
        if !node.acl.allows(self.caller, Permissions::ADMIN) {
            entries.iter_mut().for_each(|entry| entry.identity = entry.identity.masked());
        }
        Ok((entries, node.stat()))
    }
}
