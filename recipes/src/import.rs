//! Puts an exported node back, so that the recipe that it belongs to works on it.

use latchd_core::{Acl, BalancerStep, Create, Data, Guard, Lifetime, NodeKind, Path, Step, Target, Version};

use crate::plan::{Plan, constant, ensure_shared_root};
use crate::{config, queue, registry};

pub struct Import {
    pub path: Path,
    pub data: Data,
    pub acl: Acl,
    pub lifetime: Lifetime,
    /// Whether it is an item that stays where it is, whatever its path suggests.
    pub is_ready: bool,
    /// What is left of the delay of a queue's item.
    pub delay_ms: u64,
    /// The sequence number of the next child, before its exported children are created.
    pub next_sequence: u64,
    pub revision: Option<Version>,
    pub guard: Option<Guard>,
}

impl Import {
    /// Creates the missing ancestors.
    pub fn parents(&self) -> Plan {
        let is_below =
            |root: &&'static str| self.path.below(&constant(root)).is_some_and(|rest| !rest.is_empty());
        let root = [config::ROOT, registry::ROOT].into_iter().find(is_below).map(ensure_shared_root);
        let ensure = |path| Step::Ensure { path, lifetime: Lifetime::Persistent, acl: self.acl.clone() };
        root.into_iter().chain(self.path.parent().map(ensure)).collect()
    }

    pub fn create(self) -> Plan {
        let path = self.path.clone();
        let finish = self.finish();
        let create = Create {
            target: Target::Exact(self.path),
            data: self.data,
            acl: self.acl,
            lifetime: self.lifetime,
        };
        let create = match queue::kind_by_path(&path).filter(|_| !self.is_ready) {
            Some(kind) => {
                Step::CreateOfKind(Create { lifetime: Lifetime::Ttl(self.delay_ms.max(1)), ..create }, kind)
            }
            None if queue::is_item(&path) => Step::CreateOfKind(create, NodeKind::Ordinary),
            None => Step::Create(create),
        };
        [create].into_iter().chain(finish).collect()
    }

    /// A node that exists keeps its lifetime, unless it was only a parent, and its version goes on.
    pub fn overwrite(self) -> Plan {
        let finish = self.finish();
        let path = self.path;
        // Any other value keeps a parent by itself.
        let keep = (self.guard.is_some() && self.lifetime == Lifetime::Persistent && self.data.is_null())
            .then(|| Step::Keep { path: path.clone(), acl: Acl::OPEN });
        let set = Step::SetData { path: path.clone(), data: self.data, version: None };
        // The new ACL comes last, since it may not allow the rest.
        keep.into_iter()
            .chain([set])
            .chain(finish)
            .chain([Step::SetAcl { path, acl: self.acl, version: None }])
            .collect()
    }

    fn finish(&self) -> Vec<Step> {
        let Self { path, data, next_sequence, guard, .. } = self;
        // Revision 0 would stand for no value.
        let is_published = config::is_config(path) && !data.is_null();
        let revision = self.revision.or(is_published.then_some(Version(1)));
        let details = (*next_sequence > 0 || revision.is_some() || guard.is_some()).then(|| {
            Step::SetDetails { path: path.clone(), next_sequence: *next_sequence, revision, guard: *guard }
        });
        let weigh = registry::weight_of(path, data)
            .map(|weight| Step::Balancer(BalancerStep::SetWeight { path: path.clone(), weight }));
        details.into_iter().chain(weigh).collect()
    }
}
