//! The drains that outlast a registration, so that an instance that comes back is still drained.

use triomphe::Arc;

use super::service::{ROOT, is_service};
use crate::transaction::Transaction;
use crate::tree::{Event, Extension, Node, Tree};
use crate::types::{Acl, Caller, Error, Path, Permissions, SmallMap, SmallSet, heap, limits};

/// Those that one command forgets, beside one for each node that it changes.
const SWEPT_AT_ONCE: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Drain {
    /// It binds only an instance that this caller could drain, so nobody can plant one for a later owner of
    /// an id.
    pub by: Caller,
    /// The instance's last ACL, which says who may undo the drain while the instance is away.
    pub acl: Acl,
    pub absent_since: Option<i64>,
}

impl Drain {
    fn has_lapsed(&self, time: i64) -> bool {
        self.absent_since.is_some_and(|since| time.saturating_sub(since) > limits::DRAIN_ABSENCE_MS)
    }

    fn heap_size(&self, path: &Path) -> usize {
        let logins = self.by.identities.iter().map(|login| size_of_val(login) + heap::text(login.id()));
        let own = heap::allocation(size_of::<(usize, Self)>()) + self.acl.size();
        own + heap::text(path.as_str()) + logins.sum::<usize>()
    }
}

/// Kept in `/services`, since a service's own node goes with its last instance.
#[derive(Clone, Debug, Default)]
pub(crate) struct Drains {
    by_instance: SmallMap<Path, Arc<Drain>>,
    /// Longest absent first.
    absent: SmallSet<(i64, Path)>,
    entries_size: usize,
}

impl Extension for Drains {
    fn heap_size(&self) -> usize {
        self.by_instance.heap_size() + self.absent.heap_size() + self.entries_size
    }
}

impl Drains {
    pub fn all(tree: &Tree) -> impl Iterator<Item = (&Path, &Drain)> {
        let all = Self::of(tree).into_iter().flat_map(|drains| drains.by_instance.iter());
        all.map(|(path, drain)| (path, &**drain))
    }

    /// Replaces or removes an instance's drain. `None` if the tree has no `/services`.
    pub fn set(tree: &mut Tree, path: &Path, drain: Option<Drain>) -> Option<()> {
        tree.get(ROOT)?;
        tree.adjust(ROOT, |root| root.extension_mut::<Self>().replace(path, drain));
        Some(())
    }

    fn of(tree: &Tree) -> Option<&Self> {
        tree.get(ROOT)?.extension()
    }

    fn replace(&mut self, path: &Path, drain: Option<Drain>) {
        if let Some(old) = self.by_instance.remove(path) {
            self.entries_size -= old.heap_size(path);
            old.absent_since.and_then(|since| self.absent.remove(&(since, path.clone())));
        }
        if let Some(new) = drain {
            self.entries_size += new.heap_size(path);
            new.absent_since.and_then(|since| self.absent.insert((since, path.clone()), ()));
            self.by_instance.insert(path.clone(), Arc::new(new));
        }
    }
}

fn stored<'a>(tree: &'a Tree, path: &Path) -> Option<&'a Drain> {
    Drains::of(tree)?.by_instance.get(path).map(|drain| &**drain)
}

fn longest_absent(tree: &Tree) -> Option<Path> {
    Drains::of(tree)?.absent.first_key().map(|(_, path)| path.clone())
}

pub(super) fn remembered<'a>(tx: &'a Transaction<'_>, path: &Path) -> Option<&'a Drain> {
    stored(tx.tree, path).filter(|drain| !drain.has_lapsed(tx.time))
}

/// At the limit, it takes the place of the drain whose instance has been away longest.
pub(super) fn remember(tx: &mut Transaction<'_>, path: &Path, acl: Acl) -> Result<(), Error> {
    let others =
        tx.tree.get(ROOT).map_or(0, Node::lasting_drains) - usize::from(stored(tx.tree, path).is_some());
    if let Err(full) = Error::check_room("lasting drains", others, limits::LASTING_DRAINS) {
        let oldest = longest_absent(tx.tree).ok_or(full)?;
        forget(tx, &oldest);
    }
    tx.prepare_change();
    // Curator makes it a container, which would go with the last instance.
    tx.tree.make_persistent(&Path(ROOT.into()));
    Drains::set(tx.tree, path, Some(Drain { by: tx.caller.clone(), acl, absent_since: None }));
    Ok(())
}

pub(super) fn forget(tx: &mut Transaction<'_>, path: &Path) {
    if stored(tx.tree, path).is_some() {
        tx.prepare_change();
        Drains::set(tx.tree, path, None);
    }
}

/// Whether an instance that is written with this ACL must be drained.
pub(super) fn binds(tx: &Transaction<'_>, path: &Path, acl: &Acl) -> bool {
    remembered(tx, path).is_some_and(|drain| acl.allows(&drain.by, Permissions::WRITE))
}

/// Comes after each command. It notes which drained instances have left or returned, and forgets lapsed
/// drains.
pub(crate) fn follow_drained_instances(tree: &mut Tree, events: &[Event], time: i64) {
    let is_instance = |path: &&Path| path.split().is_some_and(|(service, _)| is_service(service));
    let mut changed = 0;
    for path in events.iter().map(|event| &event.path).filter(is_instance) {
        follow(tree, path, time);
        changed += 1;
    }
    for _ in (0..changed + SWEPT_AT_ONCE).take_while(|_| changed > 0) {
        let has_lapsed = |path: &Path| stored(tree, path).is_some_and(|drain| drain.has_lapsed(time));
        let Some(lapsed) = longest_absent(tree).filter(has_lapsed) else { break };
        Drains::set(tree, &lapsed, None);
    }
}

/// For a backup's state, from which instances have gone with no event.
pub(crate) fn follow_all_drained_instances(tree: &mut Tree, time: i64) {
    let paths: Vec<_> = Drains::all(tree).map(|(path, _)| path.clone()).collect();
    paths.iter().for_each(|path| follow(tree, path, time));
}

fn follow(tree: &mut Tree, path: &Path, time: i64) {
    let Some(drain) = stored(tree, path) else { return };
    let instance = path.split().and_then(|(service, id)| tree.get(service)?.instance(id));
    // A node that is no instance yet, as between a create and a set, counts as none.
    let instance = instance.filter(|(instance, _)| instance.fields.is_some());
    let next = match tree.get(path.as_str()).zip(instance) {
        _ if drain.has_lapsed(time) => None,
        None => Some(Drain { absent_since: drain.absent_since.or(Some(time)), ..drain.clone() }),
        Some((node, (instance, _))) => instance.is_draining().then(|| Drain {
            by: drain.by.clone(),
            acl: node.acl.clone(),
            absent_since: None,
        }),
    };
    Drains::set(tree, path, next);
}

impl Node {
    /// For `/services`: how many drains it remembers.
    pub fn lasting_drains(&self) -> usize {
        self.extension::<Drains>().map_or(0, |drains| drains.by_instance.len())
    }
}
