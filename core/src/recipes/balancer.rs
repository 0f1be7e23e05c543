//! The balancer: a service's instances in order of load, and picking the least loaded.

use std::cmp::Ordering;

use imbl::{OrdMap, OrdSet};

use super::registry::Field;
use crate::transaction::Transaction;
use crate::tree::{Effect, Extension, Node, PartKind, Tree};
use crate::types::{Error, Name, Path, Permissions};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BalancerStep {
    /// Adds to this request's hold one unit of load on the least loaded instance whose data has all the wanted
    /// fields. One with the `drained` field is passed over, for all callers, until its data changes.
    Pick { service: Path, wanted: Vec<Field>, drained: Field },
    /// Sets an instance's share of its service's load.
    SetWeight { path: Path, weight: u32 },
    /// Sets the load that an instance has beside its picks.
    ReportLoad { path: Path, load: u32 },
}

impl BalancerStep {
    pub(crate) fn apply(self, tx: &mut Transaction<'_>) -> Result<Effect, Error> {
        match self {
            Self::Pick { service, wanted, drained } => pick(tx, &service, &wanted, &drained),
            Self::SetWeight { path, weight } => adjust(tx, &path, |instance| instance.weight = weight.max(1)),
            Self::ReportLoad { path, load } => adjust(tx, &path, |instance| instance.reported = load),
        }
    }
}

/// How much one instance is in use.
#[derive(Clone, Copy, Debug)]
pub struct InstanceLoad {
    /// How many picks of it are not released yet.
    pub load: u32,
    /// Load that it has from elsewhere.
    pub reported: u32,
    /// Never 0.
    pub weight: u32,
    /// Rises with each pick, so that equally loaded instances take turns.
    pub(crate) picks: u64,
    /// It was found drained or empty, and is passed over until its data changes.
    pub(crate) parked: bool,
}

impl Default for InstanceLoad {
    fn default() -> Self {
        Self { load: 0, reported: 0, weight: 1, picks: 0, parked: false }
    }
}

/// Least load for its weight first, then fewest picks.
impl Ord for InstanceLoad {
    fn cmp(&self, other: &Self) -> Ordering {
        let load = |instance: &Self| u64::from(instance.load.saturating_add(instance.reported));
        let cross = |a: &Self, b: &Self| (load(a) * u64::from(b.weight), a.picks);
        cross(self, other).cmp(&cross(other, self))
    }
}

impl PartialOrd for InstanceLoad {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for InstanceLoad {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for InstanceLoad {}

/// A service's instances, least loaded first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pool {
    loads: OrdMap<Name, InstanceLoad>,
    /// Those that are not parked.
    order: OrdSet<(InstanceLoad, Name)>,
}

impl Pool {
    pub fn get(&self, name: &str) -> Option<InstanceLoad> {
        self.loads.get(name).copied()
    }

    /// A newcomer starts level with the next in turn, or it would win every tie for a long time.
    fn admit(&mut self, name: Name) {
        self.insert(name, InstanceLoad { picks: self.level(), ..InstanceLoad::default() });
    }

    fn unpark(&mut self, name: &str) {
        if self.get(name).is_some_and(|instance| instance.parked) {
            let level = self.level();
            self.update(&name.into(), |instance| (instance.parked, instance.picks) = (false, level));
        }
    }

    pub fn insert(&mut self, name: Name, instance: InstanceLoad) {
        self.loads.insert(name.clone(), instance);
        if !instance.parked {
            self.order.insert((instance, name));
        }
    }

    fn remove(&mut self, name: &Name) -> Option<InstanceLoad> {
        let instance = self.loads.remove(name)?;
        self.order.remove(&(instance, name.clone()));
        Some(instance)
    }

    fn update(&mut self, name: &Name, change: impl FnOnce(&mut InstanceLoad)) {
        if let Some(mut instance) = self.remove(name) {
            change(&mut instance);
            self.insert(name.clone(), instance);
        }
    }

    fn level(&self) -> u64 {
        self.order.get_min().map_or(0, |(instance, _)| instance.picks)
    }
}

impl Extension for Pool {
    fn child_added(&mut self, name: &str) {
        self.admit(name.into());
    }

    fn child_changed(&mut self, name: &str) {
        self.unpark(name);
    }

    fn child_removed(&mut self, name: &Name) {
        self.remove(name);
    }

    fn is_about_children(&self) -> bool {
        true
    }
}

impl Node {
    /// How much this child is in use.
    pub fn load_of(&self, name: &str) -> InstanceLoad {
        self.extension::<Pool>().and_then(|pool| pool.get(name)).unwrap_or_default()
    }
}

/// A service's pool is built when it is first needed.
fn pool_mut<'t>(tree: &'t mut Tree, service: &str) -> &'t mut Pool {
    let extra = tree.get_mut(service).extra_mut();
    extra.extensions.get_or_insert_with(|| {
        let mut pool = Pool::default();
        extra.children.keys().for_each(|name| pool.admit(name.clone()));
        pool
    })
}

/// Takes a released pick's unit of load off its instance.
pub(crate) fn end_pick(tree: &mut Tree, path: &Path) {
    if let Some((service, name)) = path.split() {
        pool_mut(tree, service)
            .update(&name.into(), |instance| instance.load = instance.load.saturating_sub(1));
    }
}

fn pick(
    tx: &mut Transaction<'_>,
    service: &Path,
    wanted: &[Field],
    drained: &Field,
) -> Result<Effect, Error> {
    tx.holder()?;
    let none = || Error::NoInstance(service.clone());
    let node = tx.view().find(service)?.ok_or_else(none)?;
    let mut to_park = Vec::new();
    let mut usable = |name: &Name| {
        let child = node.child(name)?;
        if child.data.bytes().is_empty() || Field::all_in(std::slice::from_ref(drained), &child.data) {
            to_park.push(name.clone());
            return None;
        }
        let suits = tx.view().may_read(child) && Field::all_in(wanted, &child.data);
        suits.then(|| (name.clone(), child.data.clone(), child.stat()))
    };
    let found = match node.extension::<Pool>() {
        Some(pool) => pool.order.iter().find_map(|(_, name)| usable(name)),
        None => node.children().find_map(|(name, _)| usable(name)),
    };
    let (name, data, stat) = found.ok_or_else(none)?;
    tx.prepare_change();
    let pool = pool_mut(tx.tree, service.as_str());
    to_park.iter().for_each(|name| pool.update(name, |instance| instance.parked = true));
    pool.update(&name, |instance| {
        instance.load = instance.load.saturating_add(1);
        instance.picks += 1;
    });
    let path = service.child(&name);
    tx.hold(PartKind::Pick, path.clone(), stat.czxid);
    Ok(Effect::Selected { path, data, stat })
}

fn adjust(
    tx: &mut Transaction<'_>,
    path: &Path,
    change: impl FnOnce(&mut InstanceLoad),
) -> Result<Effect, Error> {
    // Whoever makes a node may set its weight, whatever ACL they give it.
    if tx.tree.get(path.as_str()).is_none_or(|node| node.czxid != tx.zxid) {
        tx.view().access(path, Permissions::WRITE)?;
    }
    if let Some((service, name)) = path.split() {
        tx.prepare_change();
        pool_mut(tx.tree, service).update(&name.into(), change);
    }
    Ok(Effect::None)
}
