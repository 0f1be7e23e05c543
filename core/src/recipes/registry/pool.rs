//! A service's instances in order of load.

use triomphe::Arc;

use super::instance::{Instance, Metadata, ZONE};
use super::load::InstanceLoad;
use crate::types::{Name, SmallMap, SmallSet, heap};

/// Each change of load updates every selection that has the instance.
const MOST_SELECTIONS: usize = 32;

pub(super) type Rank = (InstanceLoad, Name);

/// A parked instance is in no order.
#[derive(Clone, Debug, Default)]
pub(super) struct Pool {
    /// Those that may be picked.
    pub fit: SmallSet<Rank>,
    /// Those that are disabled or empty. The first pick to pass one over parks it.
    pub unfit: SmallSet<Rank>,
    /// The fit ones of each zone that has any.
    zones: SmallMap<Name, SmallSet<Rank>>,
    in_zones: usize,
    /// The fit ones that have some metadata, for what picks have asked for lately. Oldest first.
    selections: Vec<(Arc<Metadata>, SmallSet<Rank>)>,
}

impl Pool {
    /// `fit` is the instance, if it may be picked.
    pub fn add(&mut self, rank: &Rank, fit: Option<&Instance>) {
        self.for_each_order(fit, |order| _ = order.insert(rank.clone(), ()));
    }

    pub fn remove(&mut self, rank: &Rank, fit: Option<&Instance>) {
        self.for_each_order(fit, |order| _ = order.remove(rank));
    }

    fn for_each_order(&mut self, fit: Option<&Instance>, change: impl Fn(&mut SmallSet<Rank>)) {
        let Some(instance) = fit else { return change(&mut self.unfit) };
        change(&mut self.fit);
        if let Some(zone) = instance.zone() {
            let mut order = self.zones.remove(zone).unwrap_or_default();
            self.in_zones -= order.len();
            change(&mut order);
            self.in_zones += order.len();
            if !order.is_empty() {
                self.zones.insert(zone.clone(), order);
            }
        }
        let matching = self.selections.iter_mut().filter(|(wanted, _)| instance.matches(wanted));
        matching.for_each(|(_, order)| change(order));
    }

    pub fn zone(&self, zone: &str) -> Option<&SmallSet<Rank>> {
        self.zones.get(zone)
    }

    /// The picks of the next in turn: in the zone if that has any, since some zones are far busier than
    /// others.
    pub fn level(&self, zone: Option<&Name>) -> u64 {
        if let Some((load, _)) = zone.and_then(|zone| self.zone(zone)?.first_key()) {
            return load.picks;
        }
        let firsts = self.fit.first_key().into_iter().chain(self.unfit.first_key());
        firsts.min().map_or(0, |(load, _)| load.picks)
    }

    /// The fit instances that have this metadata, if they are known.
    pub fn selection(&self, wanted: &Metadata) -> Option<&SmallSet<Rank>> {
        if wanted.is_empty() {
            return Some(&self.fit);
        }
        let zone = wanted.get(ZONE).filter(|_| wanted.len() == 1).and_then(|zone| self.zone(zone));
        zone.or_else(|| self.selections.iter().find(|(known, _)| **known == *wanted).map(|(_, order)| order))
    }

    pub fn keep_selection(&mut self, wanted: Metadata, order: SmallSet<Rank>) {
        if self.selections.len() == MOST_SELECTIONS {
            self.selections.remove(0);
        }
        self.selections.push((Arc::new(wanted), order));
    }

    pub fn heap_size(&self) -> usize {
        let orders = self.selections.iter().map(|(_, order)| order).chain([&self.fit, &self.unfit]);
        let zones = self.zones.heap_size() + self.in_zones * heap::tree_entry::<Rank>();
        zones + orders.map(SmallSet::heap_size).sum::<usize>()
    }
}
