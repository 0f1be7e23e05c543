//! Who may set a quota. In ZooKeeper anyone may. Here it is whoever administers its subtree.

use triomphe::Arc;

use super::context::Transaction;
use crate::tree::{Child, Node, nearest_owned, quota_over, subject_of};
use crate::types::{Caller, ClusterVersion, Error, Path, Permissions, limits};

fn is_administered_by(node: &Node, caller: &Caller) -> bool {
    node.acl.allows(caller, Permissions::ADMIN)
        && node.children().all(|(_, child)| is_administered_by(child, caller))
}

/// How many nodes may have their ACLs checked before this caller sets a quota on `top`.
pub(crate) fn acls_to_check(top: &Node, caller: &Caller) -> usize {
    let totals = top.totals();
    if caller.is_super || totals.protected == 0 { 0 } else { totals.nodes as usize }
}

impl Transaction<'_> {
    /// `None` for a caller who may set any quota.
    pub fn quota_author(&self) -> Option<Arc<Caller>> {
        self.is_bound_to_own_quotas().then(|| Arc::new(self.caller.clone()))
    }

    /// For writes of data that add few bytes, and must not be refused.
    pub fn despite_quotas<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.obeys_quotas = false;
        let result = write(self);
        self.obeys_quotas = true;
        result
    }

    fn is_bound_to_own_quotas(&self) -> bool {
        self.is_at_least(ClusterVersion::V2) && !self.caller.is_super
    }

    /// Each may cost a check of a subtree's ACLs.
    pub fn count_quota_node(&mut self) -> Result<(), Error> {
        let what = "nodes of quotas in a transaction";
        Error::check_room(what, self.quota_nodes, limits::TRANSACTION_QUOTA_NODES)?;
        self.quota_nodes += 1;
        Ok(())
    }

    /// A quota limits, and shows the size of, all that is below its subject.
    pub fn require_whole_subtree(&self, subject: &str) -> Result<(), Error> {
        if !self.is_bound_to_own_quotas() {
            return Ok(());
        }
        let path = Path::parse(subject)?;
        if let Some(top) = self.tree.get(subject) {
            top.acl.require(self.caller, Permissions::ADMIN, &path)?;
            let to_check = acls_to_check(top, self.caller);
            if to_check > limits::QUOTA_ACL_CHECKS {
                return Err(Error::Limit(format!(
                    "{path} has over {} nodes, some with ACLs, so only the admin may set its quota",
                    limits::QUOTA_ACL_CHECKS
                )));
            }
            if to_check > 0 && !is_administered_by(top, self.caller) {
                return Err(Error::NoAuth { path, needed: Permissions::ADMIN });
            }
        }
        // Only the nearest quota counts, so this one would take its subtree out of one further up.
        let above = path.parent().unwrap_or(Path::ROOT);
        let outer = quota_over(&self.tree.root, &above).map(|(top, ..)| top);
        outer.into_iter().chain([subject]).try_for_each(|top| self.require_owner(top))
    }

    fn require_owner(&self, subject: &str) -> Result<(), Error> {
        match nearest_owned(&self.tree.root, subject) {
            Some((path, node)) => node.acl.require(self.caller, Permissions::ADMIN, &Path::parse(path)?),
            None => Ok(()),
        }
    }

    /// Comes before any node's data is set. For a node of a quota, it gives the new author.
    pub fn authorize_quota_change(&mut self, path: &Path) -> Result<Option<Arc<Caller>>, Error> {
        let Some(subject) = subject_of(path).filter(|_| self.is_bound_to_own_quotas()) else {
            return Ok(None);
        };
        self.count_quota_node()?;
        self.require_whole_subtree(subject)?;
        Ok(self.quota_author())
    }

    /// Comes before any node is deleted or gets another ACL.
    pub fn require_quota_subject(&self, path: &Path) -> Result<(), Error> {
        subject_of(path)
            .filter(|_| self.is_bound_to_own_quotas())
            .map_or(Ok(()), |top| self.require_owner(top))
    }
}
