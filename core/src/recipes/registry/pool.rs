//! A service's instances in order of load.

use triomphe::Arc;

use super::instance::{Instance, Metadata};
use super::load::InstanceLoad;
use crate::types::{Name, SmallSet};

/// Each change of load updates every selection that has the instance.
const MOST_SELECTIONS: usize = 32;

pub(super) type Rank = (InstanceLoad, Name);

/// A parked instance is in no order.
#[derive(Clone, Debug, Default)]
pub(super) struct Pool {
    /// Those that may be picked.
    pub fit: SmallSet<Rank>,
    /// Those that are drained or empty. The first pick to pass one over parks it.
    pub unfit: SmallSet<Rank>,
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
        let matching = self.selections.iter_mut().filter(|(wanted, _)| instance.matches(wanted));
        matching.for_each(|(_, order)| change(order));
    }

    /// The picks of the next in turn.
    pub fn level(&self) -> u64 {
        let firsts = self.fit.first_key().into_iter().chain(self.unfit.first_key());
        firsts.min().map_or(0, |(load, _)| load.picks)
    }

    /// The fit instances that have this metadata, if they are known.
    pub fn selection(&self, wanted: &Metadata) -> Option<&SmallSet<Rank>> {
        if wanted.is_empty() {
            return Some(&self.fit);
        }
        self.selections.iter().find(|(known, _)| **known == *wanted).map(|(_, order)| order)
    }

    pub fn keep_selection(&mut self, wanted: Metadata, order: SmallSet<Rank>) {
        if self.selections.len() == MOST_SELECTIONS {
            self.selections.remove(0);
        }
        self.selections.push((Arc::new(wanted), order));
    }

    pub fn heap_size(&self) -> usize {
        let orders = self.selections.iter().map(|(_, order)| order).chain([&self.fit, &self.unfit]);
        orders.map(SmallSet::heap_size).sum()
    }
}
