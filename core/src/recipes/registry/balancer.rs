//! The balancer's steps: picking the least loaded instance, and what its load is.

use super::instance::Metadata;
use super::load::InstanceLoad;
use super::pool::Rank;
use super::service::{Service, change_service};
use super::zones::within;
use crate::transaction::Transaction;
use crate::tree::{Effect, Node, PartKind, Tree, TreeView};
use crate::types::{ClusterVersion, Error, Path, Permissions, SmallSet};

/// So few instances are sorted for each pick. The order of more is kept.
const FEW: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BalancerStep {
    /// Adds to this request's hold one unit of load on the least loaded instance that has all the wanted
    /// metadata. One that is disabled is passed over, for all callers, until its data changes.
    Pick { service: Path, wanted: Metadata },
    /// `Pick`, among the instances of the zone if one of them will do.
    PickInZone { service: Path, wanted: Metadata, zone: String },
    /// Sets an instance's share of its service's load.
    SetWeight { path: Path, weight: u32 },
    /// Sets the load that an instance has beside its picks.
    ReportLoad { path: Path, load: u32 },
}

impl BalancerStep {
    pub(crate) fn apply(self, tx: &mut Transaction<'_>) -> Result<Effect, Error> {
        match self {
            Self::Pick { service, wanted } => pick(tx, &service, wanted),
            Self::PickInZone { service, wanted, zone } => {
                match within(&wanted, &zone).map(|narrowed| pick(tx, &service, narrowed)) {
                    None | Some(Err(Error::NoInstance(_))) => pick(tx, &service, wanted),
                    Some(picked) => picked,
                }
            }
            Self::SetWeight { path, weight } => adjust(tx, &path, |instance| instance.weight = weight.max(1)),
            Self::ReportLoad { path, load } => adjust(tx, &path, |instance| instance.reported = load),
        }
    }
}

/// Takes a released pick's unit of load off its instance.
pub(crate) fn end_pick(tree: &mut Tree, path: &Path) {
    if let Some((service, id)) = path.split() {
        change_service(tree, service, |service| {
            service.change_load(id, |load| load.load = load.load.saturating_sub(1))
        });
    }
}

impl Service {
    /// The fit instances that have this metadata.
    fn select(&self, wanted: &Metadata) -> SmallSet<Rank> {
        let rank = |id: &crate::Name| {
            let entry = self.entries.get(id)?;
            entry.fit()?.matches(wanted).then(|| ((entry.load, id.clone()), ()))
        };
        let mut ranks: Vec<_> = self.labels.candidates(wanted, "").filter_map(rank).collect();
        ranks.sort_unstable();
        SmallSet::from_sorted(ranks)
    }

    /// Whether it is worth keeping a selection that is not kept yet.
    fn lacks_selection(&self, wanted: &Metadata) -> bool {
        self.pool.selection(wanted).is_none() && self.labels.candidates(wanted, "").nth(FEW).is_some()
    }
}

/// Whether this caller may be given the instance.
fn suits(view: TreeView<'_>, service: &Node, id: &str, wanted: &Metadata) -> bool {
    let is_hidden = || service.instance(id).is_some_and(|(instance, _)| instance.has_escaped(wanted));
    service.child(id).is_some_and(|child| view.may_read(child))
        && (view.tree.version >= ClusterVersion::V2 || !is_hidden())
}

fn pick(tx: &mut Transaction<'_>, path: &Path, wanted: Metadata) -> Result<Effect, Error> {
    tx.holder()?;
    let none = || Error::NoInstance(path.clone());
    let node = tx.view().find(path)?.filter(|node| node.child_count() > 0).ok_or_else(none)?;
    if node.extension::<Service>().is_none_or(|service| service.lacks_selection(&wanted)) {
        // No outcome depends on this, so it need not be rolled back.
        change_service(tx.tree, path.as_str(), |service| {
            if service.lacks_selection(&wanted) {
                service.pool.keep_selection(wanted.clone(), service.select(&wanted));
            }
        });
    }
    let node = tx.view().read(path)?;
    let service = node.extension::<Service>().ok_or_else(none)?;
    let first =
        |order: &SmallSet<Rank>| order.keys().find(|(_, id)| suits(tx.view(), node, id, &wanted)).cloned();
    let chosen = service
        .pool
        .selection(&wanted)
        .map_or_else(|| first(&service.select(&wanted)), first)
        .ok_or_else(none)?;
    let (data, stat) =
        node.child(&chosen.1).map(|child| (child.data.clone(), child.stat())).ok_or_else(none)?;

    tx.prepare_change();
    change_service(tx.tree, path.as_str(), |service| {
        while let Some((_, passed)) = service.pool.unfit.first_key().filter(|rank| **rank < chosen).cloned() {
            service.change_load(&passed, |load| load.parked = true);
        }
        service.change_load(&chosen.1, |load| {
            load.load = load.load.saturating_add(1);
            load.picks += 1;
        });
    });
    let path = path.child(&chosen.1);
    tx.hold(PartKind::Pick, path.clone(), stat.czxid);
    Ok(Effect::Selected { path, data, stat })
}

pub(crate) fn cost_of_pick_in_zone(view: TreeView<'_>, path: &Path, wanted: &Metadata, zone: &str) -> usize {
    let narrowed = within(wanted, zone).map_or(0, |narrowed| cost_of_pick(view, path, &narrowed));
    narrowed.max(cost_of_pick(view, path, wanted))
}

/// About how many instances a pick would look at now.
pub(crate) fn cost_of_pick(view: TreeView<'_>, path: &Path, wanted: &Metadata) -> usize {
    let Some((node, service)) =
        view.read(path).ok().and_then(|node| Some((node, node.extension::<Service>()?)))
    else {
        return 1;
    };
    let is_long = match service.pool.selection(wanted) {
        Some(order) => {
            order.keys().take(FEW).all(|(_, id)| !suits(view, node, id, wanted)) && order.len() > FEW
        }
        None => service.lacks_selection(wanted),
    };
    if is_long { node.child_count() } else { 2 }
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
    if let Some((service, id)) = path.split() {
        tx.prepare_change();
        change_service(tx.tree, service, |service| service.change_load(id, change));
    }
    Ok(Effect::None)
}
