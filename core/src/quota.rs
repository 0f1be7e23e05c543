//! ZooKeeper's quotas. Below `/zookeeper/quota/PATH`, one node holds the limits of PATH's subtree,
//! and another its usage, which every change keeps current.
//!
//! Those nodes are open to all in ZooKeeper. Here a quota is in the hands of whoever administers its subtree.

use triomphe::Arc;

use crate::execute::Execution;
use crate::tree::Tree;
use crate::{Acl, AclEntry, Caller, ClusterVersion, Data, Error, Identity, Node, Path, Permissions, limits};

const LIMITS: &str = "zookeeper_limits";
const USAGE: &str = "zookeeper_stats";

/// The top of a subtree, and the nodes of its limits and usage.
type Quota<'p, 't> = (&'p str, &'t Node, &'t Node);

/// Nodes and the bytes of their data, or a change to both.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub count: i64,
    pub bytes: i64,
}

impl Usage {
    pub fn of_one(data: &Data) -> Self {
        Self { count: 1, bytes: data.bytes().len() as i64 }
    }

    pub fn of_replacing(old: &Data, new: &Data) -> Self {
        Self { count: 0, bytes: new.bytes().len() as i64 - old.bytes().len() as i64 }
    }

    pub fn undone(self) -> Self {
        Self { count: -self.count, bytes: -self.bytes }
    }

    fn of_subtree(node: &Node) -> Self {
        node.children().map(|(_, child)| Self::of_subtree(child)).fold(Self::of_one(&node.data), Self::plus)
    }

    fn recorded_in(node: &Node) -> Self {
        Self { count: field(node, "count").unwrap_or(0), bytes: field(node, "bytes").unwrap_or(0) }
    }

    fn plus(self, other: Self) -> Self {
        Self { count: self.count.saturating_add(other.count), bytes: self.bytes.saturating_add(other.bytes) }
    }
}

/// From text such as `count=-1,bytes=-1=;countHardLimit=3`, in which -1 means none.
fn field(node: &Node, name: &str) -> Option<i64> {
    let mut pairs = str::from_utf8(node.data.bytes()).ok()?.split([',', ';']);
    let value = pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
    value.trim_end_matches('=').parse().ok().filter(|value| *value >= 0)
}

/// The subtree whose limits or usage are at this path.
pub(crate) fn subject_of(path: &Path) -> Option<&str> {
    let (top, name) = path.as_str().strip_prefix(Path::QUOTAS.as_str())?.rsplit_once('/')?;
    (top.starts_with('/') && [LIMITS, USAGE].contains(&name)).then_some(top)
}

fn path_of_usage(top: &str) -> String {
    format!("{}{top}/{USAGE}", Path::QUOTAS)
}

/// The nodes below `start` that lead to `path`, as far as they exist, each with its part of the path.
fn along<'p, 't>(start: &'t Node, path: &'p str) -> impl Iterator<Item = (&'p str, &'t Node)> {
    crate::path::names(path).scan((start, 0), move |(node, end), name| {
        (*node, *end) = (node.child(name)?, *end + 1 + name.len());
        Some((&path[..*end], *node))
    })
}

fn is_administered_by(node: &Node, caller: &Caller) -> bool {
    node.acl.allows(caller, Permissions::ADMIN)
        && node.children().all(|(_, child)| is_administered_by(child, caller))
}

/// For the usage of an open subtree in which someone has protected a node from the quota's author.
fn admin_only() -> Acl {
    Acl(Some(Arc::new(vec![AclEntry { identity: Identity::Anyone, permissions: Permissions::NONE }])))
}

fn is_admin_only(acl: &Acl) -> bool {
    matches!(acl.entries(), [AclEntry { identity: Identity::Anyone, permissions: Permissions::NONE }])
}

impl Node {
    fn quota_author(&self) -> Option<&Caller> {
        self.annex.as_ref()?.quota_author.as_deref()
    }

    pub(crate) fn set_quota_author(&mut self, author: Option<Arc<Caller>>) {
        if author.is_some() || self.annex.is_some() {
            self.annex_mut().quota_author = author;
        }
    }
}

impl Execution<'_> {
    /// `None` for a caller who may set any quota.
    pub fn quota_author(&self) -> Option<Arc<Caller>> {
        self.is_bound_to_own_quotas().then(|| Arc::new(self.caller.clone()))
    }

    fn is_bound_to_own_quotas(&self) -> bool {
        self.is_at_least(ClusterVersion::V2) && !self.caller.is_super
    }

    /// Each costs a walk through a subtree.
    pub fn spend_quota_node(&mut self) -> Result<(), Error> {
        let what = "nodes of quotas in a transaction";
        Error::check_room(what, self.spent.quota_nodes, limits::TRANSACTION_QUOTA_NODES)?;
        self.spent.quota_nodes += 1;
        Ok(())
    }

    /// A quota limits, and shows the size of, all that is below its subject.
    pub fn require_whole_subtree(&self, subject: &str) -> Result<(), Error> {
        if !self.is_bound_to_own_quotas() {
            return Ok(());
        }
        let path = Path::parse(subject)?;
        if self.tree.get(subject).is_some_and(|top| !is_administered_by(top, self.caller)) {
            return Err(Error::NoAuth { path, needed: Permissions::ADMIN });
        }
        // Only the nearest quota counts, so this one would take its subtree out of one further up.
        let above = path.parent().unwrap_or(Path::ROOT);
        let outer = self.tree.quota_over(&above).map(|(top, ..)| top);
        outer.into_iter().chain([subject]).try_for_each(|top| self.require_owner(top))
    }

    fn require_owner(&self, subject: &str) -> Result<(), Error> {
        match self.tree.nearest_owned(subject) {
            Some((path, node)) => node.acl.require(self.caller, Permissions::ADMIN, &Path::parse(path)?),
            None => Ok(()),
        }
    }

    /// Comes before any node's data is set. For a node of a quota, it gives the new author.
    pub fn authorize_quota_change(&mut self, path: &Path) -> Result<Option<Arc<Caller>>, Error> {
        let Some(subject) = subject_of(path).filter(|_| self.is_bound_to_own_quotas()) else {
            return Ok(None);
        };
        self.spend_quota_node()?;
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

impl Tree {
    /// The nearest node at or above `top` that not everyone administers. The root, which all share, does not count.
    fn nearest_owned<'p>(&self, top: &'p str) -> Option<(&'p str, &Node)> {
        let is_owned = |(_, node): &(_, &Node)| !node.acl.allows(&Caller::default(), Permissions::ADMIN);
        along(&self.root, top).filter(is_owned).last()
    }

    /// Whoever administers a protected subtree may limit all of it. Anyone may set a quota on one that is open
    /// or missing, and that does not bind the nodes that others protect there later.
    fn binds(&self, (top, limits, usage): Quota<'_, '_>, path: &Path, acl: &Acl) -> bool {
        let Some(author) = limits.quota_author() else { return true };
        let is_authors = |acl: &Acl| acl.allows(author, Permissions::ADMIN);
        match self.nearest_owned(top) {
            Some((_, owned)) if !is_authors(&owned.acl) => return false,
            Some((owned, _)) if owned == top && !is_admin_only(&usage.acl) => return true,
            _ => {}
        }
        let on_the_way = path.upwards().take_while(|above| above.len() >= top.len());
        is_authors(acl) && on_the_way.filter_map(|above| self.get(above)).all(|node| is_authors(&node.acl))
    }

    /// That of the nearest path, at or above this one, that has limits.
    fn quota_over<'p>(&self, path: &'p Path) -> Option<Quota<'p, '_>> {
        let quotas = self.get(Path::QUOTAS.as_str()).filter(|quotas| quotas.child_count() > 0)?;
        along(quotas, path.as_str())
            .filter_map(|(top, node)| Some((top, node.child(LIMITS)?, node.child(USAGE)?)))
            .last()
    }

    /// Refuses growth past a hard limit. Soft limits are only for operators to read.
    pub fn check_quota(&self, path: &Path, acl: &Acl, change: Usage) -> Result<(), Error> {
        if change.count <= 0 && change.bytes <= 0 {
            return Ok(());
        }
        let Some((top, limits, usage)) = self.quota_over(path) else { return Ok(()) };
        let after = Usage::recorded_in(usage).plus(change);
        let sums = [
            ("countHardLimit", "nodes", change.count, after.count),
            ("byteHardLimit", "bytes", change.bytes, after.bytes),
        ];
        for (name, unit, growth, sum) in sums {
            if let Some(limit) = field(limits, name).filter(|limit| growth > 0 && sum > *limit)
                && self.binds((top, limits, usage), path, acl)
            {
                return Err(Error::Limit(format!("the quota of {top} is {limit} {unit}")));
            }
        }
        Ok(())
    }

    /// Comes after each change to a node.
    pub fn count_usage(&mut self, path: &Path, change: Usage) {
        if let Some((top, limits, usage)) = self.quota_over(path) {
            let is_anothers =
                limits.quota_author().zip(self.get(path.as_str())).is_some_and(|(author, node)| {
                    !node.acl.allows(author, Permissions::ADMIN) && self.nearest_owned(top).is_none()
                });
            let acl = if is_anothers { Some(admin_only()) } else { self.acl_of_usage(top, usage) };
            self.record_usage(top, Usage::recorded_in(usage).plus(change), acl);
        }
        if change.count > 0
            && let Some(top) = subject_of(path)
        {
            self.recount(top);
        }
    }

    pub fn recount_quotas(&mut self) {
        let (mut unvisited, quotas) = (vec![Path::QUOTAS], self.clone());
        while let Some(path) = unvisited.pop() {
            for (name, _) in quotas.get(path.as_str()).into_iter().flat_map(Node::children) {
                match name.as_str() {
                    USAGE => self.recount(&path.as_str()[Path::QUOTAS.as_str().len()..]),
                    _ => unvisited.push(path.child(name)),
                }
            }
        }
    }

    fn recount(&mut self, top: &str) {
        let acl = self.get(&path_of_usage(top)).and_then(|usage| self.acl_of_usage(top, usage));
        self.record_usage(top, self.get(top).map_or(Usage { count: 0, bytes: 0 }, Usage::of_subtree), acl);
    }

    /// That of the subtree's top, or of the node that protects it. `None` leaves it as it is.
    fn acl_of_usage(&self, top: &str, usage: &Node) -> Option<Acl> {
        let subject = self.nearest_owned(top).map(|(_, node)| node).or(self.get(top))?;
        (self.version >= ClusterVersion::V2 && !is_admin_only(&usage.acl)).then(|| subject.acl.clone())
    }

    /// As in ZooKeeper, this changes no version and fires no watch.
    fn record_usage(&mut self, top: &str, Usage { count, bytes }: Usage, acl: Option<Acl>) {
        let path = path_of_usage(top);
        if self.get(&path).is_some() {
            let data = Data::new(Some(format!("count={count},bytes={bytes}").as_bytes())).unwrap_or_default();
            let usage = self.get_mut(&path);
            let before = usage.size("");
            usage.data = data;
            if let Some(acl) = acl {
                usage.acl = acl;
            }
            let after = usage.size("");
            self.bytes = self.bytes + after - before;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Changes, Command, Create, Lifetime, RequestId, State, Step, Target, Write};

    fn create(path: &str, data: &str) -> Step {
        let (target, data) =
            (Target::Exact(Path::parse(path).unwrap()), Data::new(Some(data.as_bytes())).unwrap());
        Step::Create(Create { target, data, acl: Acl::OPEN, lifetime: Lifetime::Persistent })
    }

    fn run(state: &mut State, steps: impl IntoIterator<Item = Step>) -> Result<(), Error> {
        let (caller, steps) = (Caller::default().into(), steps.into_iter().collect());
        let write = Write { caller, by: None, request: None, answered_below: RequestId(0), steps };
        Ok(state.apply(Command::Write(write), 0, &mut Changes::default()).map(drop)?)
    }

    #[test]
    fn usage_is_counted_and_hard_limits_hold() {
        let state = &mut State::default();
        let usage = |state: &State| {
            state.tree.get("/zookeeper/quota/a/zookeeper_stats").unwrap().data.bytes().to_vec()
        };
        let set = |text: &str| Step::SetData {
            path: Path::parse("/a/b").unwrap(),
            data: Data::new(Some(text.as_bytes())).unwrap(),
            version: None,
        };
        let limits = create(
            "/zookeeper/quota/a/zookeeper_limits",
            "count=1,bytes=-1=;byteHardLimit=5;countHardLimit=3",
        );
        run(state, [create("/a", "1"), create("/a/b", "22"), create("/zookeeper/quota/a", ""), limits])
            .unwrap();
        run(state, [create("/zookeeper/quota/a/zookeeper_stats", ""), create("/ab", "elsewhere")]).unwrap();
        assert_eq!(usage(state), b"count=2,bytes=3");

        assert!(matches!(run(state, [create("/a/c", ""), create("/a/d", "")]), Err(Error::Limit(_))));
        assert!(matches!(run(state, [set("55555")]), Err(Error::Limit(_))));
        run(state, [create("/a/c", ""), set("4444")]).unwrap();
        assert_eq!(usage(state), b"count=3,bytes=5");
        run(state, [Step::Delete { path: Path::parse("/a/b").unwrap(), version: None }]).unwrap();
        assert_eq!(usage(state), b"count=2,bytes=1");
    }

    #[test]
    fn one_transaction_cannot_have_a_subtree_counted_again_and_again() {
        let (state, usage) = (&mut State::default(), "/zookeeper/quota/a/zookeeper_stats");
        run(state, [create("/zookeeper/quota/a", "")]).unwrap();
        let pair = || [create(usage, ""), Step::Delete { path: Path::parse(usage).unwrap(), version: None }];
        run(state, (0..16).flat_map(|_| pair())).unwrap();
        assert!(matches!(run(state, (0..17).flat_map(|_| pair())), Err(Error::Limit(_))));
    }

    #[test]
    fn zookeepers_own_nodes_stay() {
        let state = &mut State::default();
        for path in [Path::ROOT, Path::ZOOKEEPER, Path::CONFIG, Path::QUOTAS] {
            assert!(matches!(
                run(state, [Step::DeleteTree { path, version: None }]),
                Err(Error::BadArgument(_))
            ));
        }
        let overwrite = Step::SetData { path: Path::CONFIG, data: Data::NULL, version: None };
        assert!(matches!(run(state, [overwrite]), Err(Error::NoAuth { .. })));
    }
}
