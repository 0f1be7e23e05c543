//! Creating, changing and deleting a node, with errors in ZooKeeper's order of precedence.

use super::context::Transaction;
use super::folder::FOLDER_NAMES;
use super::guard;
use super::validation::check_has_no_schema;
use crate::tree::{Effect, EventKind, Lifetime, Node, NodeKind, Stat, Usage, check_quota, subject_of};
use crate::types::{Acl, ClusterVersion, Data, Error, Name, Path, Permissions, Version, limits};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Create {
    pub target: Target,
    pub data: Data,
    pub acl: Acl,
    pub lifetime: Lifetime,
}

/// Where a new node goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Exact(Path),
    /// The parent appends ten digits to the prefix.
    Sequential {
        parent: Path,
        prefix: Name,
    },
}

impl Target {
    /// From a path that still lacks its digits, and so may end in `/`.
    pub fn sequential(text: &str) -> Result<Self, Error> {
        let example = Path::parse(&format!("{text}0000000000"))?;
        let prefix = text.rsplit('/').next().unwrap_or_default().into();
        Ok(Self::Sequential { parent: example.parent().unwrap_or(Path::ROOT), prefix })
    }

    pub fn parent(&self) -> Option<Path> {
        match self {
            Self::Exact(path) => path.parent(),
            Self::Sequential { parent, .. } => Some(parent.clone()),
        }
    }
}

impl Transaction<'_> {
    pub fn create(&mut self, create: Create, adjust: impl FnOnce(&mut Node)) -> Result<Effect, Error> {
        let Create { target, data, acl, lifetime } = create;
        self.check_lifetime(lifetime)?;
        let parent_path = target.parent().ok_or(Error::NodeExists(Path::ROOT))?;
        let parent = self.view().access(&parent_path, Permissions::CREATE)?;
        let path = match target {
            Target::Exact(path) => path,
            Target::Sequential { prefix, .. } => {
                let sequence = parent.next_sequence();
                if sequence > limits::LAST_SEQUENCE {
                    return Err(Error::Limit(format!("{parent_path} has used up its sequence numbers")));
                }
                parent_path.join(&format!("{prefix}{sequence:010}"))?
            }
        };
        if parent.child(path.name()).is_some() {
            return Err(Error::NodeExists(path));
        }
        if !parent.may_have_children() {
            return Err(Error::NoChildrenForEphemerals(parent_path));
        }
        check_quota(&self.tree.root, &path, &acl, Usage::of_one(&data))?;
        let mut node = Node::new(data, acl, lifetime, self.zxid, self.time);
        if let Some(subject) = subject_of(&path) {
            self.count_quota_node()?;
            self.require_whole_subtree(subject)?;
            node.set_quota_author(self.quota_author());
        }
        adjust(&mut node);
        self.prepare_change();
        Ok(Effect::Created { stat: self.tree.insert(&path, node, self.events), path })
    }

    pub fn create_of_kind(&mut self, create: Create, kind: NodeKind) -> Result<Effect, Error> {
        // Any member of a double barrier may have to remove its `ready` node.
        let guard = if kind == NodeKind::BarrierReady { Permissions::NONE } else { guard::CONSUMERS };
        let guard = self.guard_for(&create.acl, guard);
        self.create(create, |node| {
            node.set_kind(kind);
            node.set_guard(guard);
        })
    }

    fn check_lifetime(&self, lifetime: Lifetime) -> Result<(), Error> {
        match lifetime {
            Lifetime::Ephemeral(owner) if Some(owner) != self.session => Err(Error::NoSession),
            Lifetime::Ephemeral(owner) => {
                let owned = self.tree.resources.get(&owner).map_or(0, |resources| resources.ephemerals.len());
                Error::check_room("ephemeral nodes in a session", owned, limits::EPHEMERALS_PER_SESSION)
            }
            Lifetime::Ttl(ms) if !(1..=limits::TTL_MS).contains(&ms) => {
                Err(Error::BadArgument(format!("a TTL or a delay is from 1 to {} ms", limits::TTL_MS)))
            }
            _ => Ok(()),
        }
    }

    pub fn set_data(
        &mut self,
        path: &Path,
        data: Data,
        version: Option<Version>,
        adjust: impl FnOnce(&mut Node),
    ) -> Result<Effect, Error> {
        self.view().access(path, Permissions::WRITE)?;
        self.write_data(path, data, version, adjust)
    }

    /// `set_data`, for a caller whose permission has been checked.
    pub fn write_data(
        &mut self,
        path: &Path,
        data: Data,
        version: Option<Version>,
        adjust: impl FnOnce(&mut Node),
    ) -> Result<Effect, Error> {
        let node = self.tree.get(path.as_str()).ok_or_else(|| Error::NoNode(path.clone()))?;
        if self.obeys_quotas {
            check_quota(&self.tree.root, path, &node.acl, Usage::of_replacing(&node.data, &data))?;
        }
        check_version(path, node.version, version)?;
        self.check_validated(path, node)?;
        let writer = self.is_at_least(ClusterVersion::V2).then_some(self.caller);
        let gives_parent_a_value = node.is_implicit_parent() && !data.is_null();
        let author = self.authorize_quota_change(path)?;
        self.prepare_change();
        if gives_parent_a_value && self.is_at_least(ClusterVersion::V2) {
            self.tree.make_persistent(path);
        }
        let zxid = self.zxid;
        let time = self.time;
        Ok(Effect::Changed(self.tree.update(path, EventKind::DataChanged, self.events, |node| {
            node.announce_new_data();
            node.set_quota_author(author);
            adjust(node);
            if let Some((extensions, writer)) = node.extensions_mut().zip(writer) {
                extensions.iter_mut().for_each(|extension| extension.data_written_by(writer));
            }
            node.data = data;
            node.version = node.version.next();
            node.mzxid = zxid;
            node.mtime = time;
        })))
    }

    pub fn set_acl(&mut self, path: &Path, acl: Acl, version: Option<Version>) -> Result<Effect, Error> {
        let node = self.view().access(path, Permissions::ADMIN)?;
        check_version(path, node.aversion, version)?;
        let protects_parent = node.is_implicit_parent() && !acl.is_open();
        self.require_quota_subject(path)?;
        self.prepare_change();
        if protects_parent && self.is_at_least(ClusterVersion::V2) {
            self.tree.make_persistent(path);
        }
        Ok(Effect::Changed(self.write_acl(path, acl)))
    }

    /// The change that `set_acl` makes, for a caller that has checked and prepared it.
    pub fn write_acl(&mut self, path: &Path, acl: Acl) -> Stat {
        self.pass_acl_to_folders(path, &acl);
        self.tree.update(path, EventKind::AclChanged, self.events, |node| {
            node.acl = acl;
            node.aversion = node.aversion.next();
        })
    }

    /// A busy folder never empties, so it would keep out a user whom its recipe's node has just let in. One that
    /// was given an ACL of its own keeps that.
    fn pass_acl_to_folders(&mut self, path: &Path, acl: &Acl) {
        for name in FOLDER_NAMES {
            let follows = |node: &Node| {
                node.child(name).is_some_and(|folder| folder.is_folder() && folder.acl == node.acl)
            };
            if self.tree.get(path.as_str()).is_some_and(follows) {
                self.write_acl(&path.child(name), acl.clone());
            }
        }
    }

    fn deletable(&self, path: &Path, version: Option<Version>) -> Result<&Node, Error> {
        let parent = path.parent().filter(|_| ![Path::ZOOKEEPER, Path::CONFIG, Path::QUOTAS].contains(path));
        let parent = parent.ok_or_else(|| Error::BadArgument(format!("{path} cannot be deleted")))?;
        let no_node = || Error::NoNode(path.clone());
        let parent_node = self.tree.get(parent.as_str()).ok_or_else(no_node)?;
        parent_node.acl.require(self.caller, Permissions::DELETE, &parent)?;
        let node = parent_node.child(path.name()).ok_or_else(no_node)?;
        self.check_guard(path, node)?;
        self.require_quota_subject(path)?;
        check_version(path, node.version, version)?;
        check_has_no_schema(path, node)?;
        Ok(node)
    }

    pub fn delete(&mut self, path: &Path, version: Option<Version>) -> Result<(), Error> {
        if self.deletable(path, version)?.child_count() > 0 {
            return Err(Error::NotEmpty(path.clone()));
        }
        self.prepare_change();
        self.tree.remove(path, self.zxid, self.events);
        Ok(())
    }

    /// It needs what a client would need to do the same node by node: READ and DELETE on each parent.
    pub fn delete_tree(&mut self, path: &Path, version: Option<Version>) -> Result<(), Error> {
        let doomed = self.first_of_subtree(path, version)?;
        if self.descendants > limits::TRANSACTION_DESCENDANTS {
            return Err(Error::Limit(format!(
                "one write deletes at most {} descendants: delete {path} in parts",
                limits::TRANSACTION_DESCENDANTS
            )));
        }
        self.delete_from_last(&doomed)
    }

    /// As much of `delete_tree` as one write may do. If the node is left, the effect has its stat.
    pub fn delete_part(&mut self, path: &Path, version: Option<Version>) -> Result<Effect, Error> {
        let mut doomed = self.first_of_subtree(path, version)?;
        if let Some(left) = doomed.pop_if(|_| self.descendants > limits::TRANSACTION_DESCENDANTS) {
            self.descendants -= 1;
            doomed.retain(|path| left.below(path).is_none());
        }
        self.delete_from_last(&doomed)?;
        Ok(self.tree.get(path.as_str()).map_or(Effect::None, |left| Effect::Changed(left.stat())))
    }

    /// The node and its descendants, each parent before its children, up to the first that is over the limit.
    fn first_of_subtree(&mut self, path: &Path, version: Option<Version>) -> Result<Vec<Path>, Error> {
        let mut paths = vec![path.clone()];
        if self.deletable(path, version)?.child_count() > 0 {
            let room = limits::TRANSACTION_DESCENDANTS - self.descendants;
            paths.extend(self.view().walk(path, "")?.map(|(path, _)| path).take(room + 1));
            self.descendants += paths.len() - 1;
            self.expect_many_changes();
        }
        Ok(paths)
    }

    fn delete_from_last(&mut self, doomed: &[Path]) -> Result<(), Error> {
        doomed.iter().rev().try_for_each(|path| match self.delete(path, None) {
            Err(Error::NotEmpty(path)) => Err(Error::NoAuth { path, needed: Permissions::READ }),
            // The double barrier's `ready` node was deleted with its last sibling.
            Err(Error::NoNode(_)) => Ok(()),
            other => other,
        })
    }
}

pub(crate) fn check_version(path: &Path, actual: Version, expected: Option<Version>) -> Result<(), Error> {
    match expected {
        Some(expected) if expected != actual => {
            Err(Error::BadVersion { path: path.clone(), expected: expected.0 })
        }
        _ => Ok(()),
    }
}
