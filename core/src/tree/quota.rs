//! ZooKeeper's quotas. Below `/zookeeper/quota/PATH`, one node holds the limits of PATH's subtree,
//! and another its usage, which every change keeps current.

use triomphe::Arc;

use super::children::Child;
use super::memory::Memory;
use super::node::Node;
use crate::types::{Acl, AclEntry, Caller, ClusterVersion, Data, Error, Identity, Path, Permissions, names};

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
        let totals = node.totals();
        Self { count: totals.nodes, bytes: totals.bytes }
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
    names(path).scan((start, 0), move |(node, end), name| {
        *node = node.child(name)?;
        *end = *end + 1 + name.len();
        Some((&path[..*end], *node))
    })
}

/// For the usage of an open subtree in which someone has protected a node from the quota's author.
fn admin_only() -> Acl {
    Acl(Some(Arc::new(vec![AclEntry { identity: Identity::Anyone, permissions: Permissions::NONE }])))
}

fn is_admin_only(acl: &Acl) -> bool {
    matches!(acl.entries(), [AclEntry { identity: Identity::Anyone, permissions: Permissions::NONE }])
}

impl Node {
    pub(crate) fn quota_author(&self) -> Option<&Caller> {
        self.rare()?.quota_author.as_deref()
    }

    pub(crate) fn set_quota_author(&mut self, author: Option<Arc<Caller>>) {
        if author.is_some() || self.rare().is_some() {
            self.rare_mut().quota_author = author;
        }
    }
}

/// The nearest node at or above `top` that not everyone administers. The root, which all share, does not count.
pub(crate) fn nearest_owned<'p, 't>(root: &'t Node, top: &'p str) -> Option<(&'p str, &'t Node)> {
    let is_owned = |(_, node): &(_, &Node)| !node.acl.allows(&Caller::default(), Permissions::ADMIN);
    along(root, top).filter(is_owned).last()
}

/// Whoever administers a protected subtree may limit all of it. Anyone may set a quota on one that is open
/// or missing, and that does not bind the nodes that others protect there later.
fn binds(root: &Node, (top, limits, usage): Quota<'_, '_>, path: &Path, acl: &Acl) -> bool {
    let Some(author) = limits.quota_author() else { return true };
    let is_authors = |acl: &Acl| acl.allows(author, Permissions::ADMIN);
    match nearest_owned(root, top) {
        Some((_, owned)) if !is_authors(&owned.acl) => return false,
        Some((owned, _)) if owned == top && !is_admin_only(&usage.acl) => return true,
        _ => {}
    }
    let on_the_way = path.upwards().take_while(|above| above.len() >= top.len());
    is_authors(acl) && on_the_way.filter_map(|above| root.descendant(above)).all(|node| is_authors(&node.acl))
}

/// That of the nearest path, at or above this one, that has limits.
pub(crate) fn quota_over<'p, 't>(root: &'t Node, path: &'p Path) -> Option<Quota<'p, 't>> {
    let quotas = root.descendant(Path::QUOTAS.as_str()).filter(|quotas| quotas.child_count() > 0)?;
    along(quotas, path.as_str())
        .filter_map(|(top, node)| Some((top, node.child(LIMITS)?, node.child(USAGE)?)))
        .last()
}

/// Refuses growth past a hard limit. Soft limits are only for operators to read.
pub(crate) fn check_quota(root: &Node, path: &Path, acl: &Acl, change: Usage) -> Result<(), Error> {
    if change.count <= 0 && change.bytes <= 0 {
        return Ok(());
    }
    let Some((top, limits, usage)) = quota_over(root, path) else { return Ok(()) };
    let after = Usage::recorded_in(usage).plus(change);
    let sums = [
        ("countHardLimit", "nodes", change.count, after.count),
        ("byteHardLimit", "bytes", change.bytes, after.bytes),
    ];
    for (name, unit, growth, sum) in sums {
        if let Some(limit) = field(limits, name).filter(|limit| growth > 0 && sum > *limit)
            && binds(root, (top, limits, usage), path, acl)
        {
            return Err(Error::Limit(format!("the quota of {top} is {limit} {unit}")));
        }
    }
    Ok(())
}

/// The parts of a tree that change when usage is recorded.
pub(crate) struct UsageRecorder<'t> {
    pub root: &'t mut Arc<Node>,
    pub memory: &'t mut Memory,
    pub version: ClusterVersion,
}

impl UsageRecorder<'_> {
    /// Comes after each change to a node.
    pub fn count(&mut self, path: &Path, change: Usage) {
        if let Some((top, limits, usage)) = quota_over(self.root, path) {
            let is_anothers = limits.quota_author().zip(self.root.descendant(path.as_str())).is_some_and(
                |(author, node)| {
                    !node.acl.allows(author, Permissions::ADMIN) && nearest_owned(self.root, top).is_none()
                },
            );
            let acl = if is_anothers { Some(admin_only()) } else { self.acl_of_usage(top, usage) };
            self.record_usage(top, Usage::recorded_in(usage).plus(change), acl);
        }
        if change.count > 0
            && let Some(top) = subject_of(path)
        {
            self.recount(top);
        }
    }

    pub fn recount_all(&mut self) {
        let mut unvisited = vec![Path::QUOTAS];
        let before = self.root.clone();
        while let Some(path) = unvisited.pop() {
            for (name, _) in before.descendant(path.as_str()).into_iter().flat_map(Node::children) {
                match name {
                    USAGE => self.recount(&path.as_str()[Path::QUOTAS.as_str().len()..]),
                    _ => unvisited.push(path.child(name)),
                }
            }
        }
    }

    fn recount(&mut self, top: &str) {
        let acl = self.root.descendant(&path_of_usage(top)).and_then(|usage| self.acl_of_usage(top, usage));
        self.record_usage(
            top,
            self.root.descendant(top).map_or(Usage { count: 0, bytes: 0 }, Usage::of_subtree),
            acl,
        );
    }

    /// That of the subtree's top, or of the node that protects it. `None` leaves it as it is.
    fn acl_of_usage(&self, top: &str, usage: &Node) -> Option<Acl> {
        let subject = nearest_owned(self.root, top).map(|(_, node)| node).or(self.root.descendant(top))?;
        (self.version >= ClusterVersion::V2 && !is_admin_only(&usage.acl)).then(|| subject.acl.clone())
    }

    /// As in ZooKeeper, this changes no version and fires no watch.
    fn record_usage(&mut self, top: &str, Usage { count, bytes }: Usage, acl: Option<Acl>) {
        let path = path_of_usage(top);
        if self.root.descendant(&path).is_some() {
            let data = Data::new(Some(format!("count={count},bytes={bytes}").as_bytes())).unwrap_or_default();
            let record = |usage: &mut Node| {
                usage.data = data;
                if let Some(acl) = acl {
                    usage.acl = acl;
                }
            };
            Arc::make_mut(self.root).change_descendant(&path, |usage| self.memory.change_node(usage, record));
        }
    }
}
