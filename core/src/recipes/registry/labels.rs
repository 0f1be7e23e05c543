//! A service's instances by their metadata.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Bound;

use super::instance::{Instance, Metadata};
use crate::types::{Name, SmallSet};

/// An instance with more is a candidate for every filter, so that adding or removing one is never dear.
const MOST_LABELS: usize = 64;
const ANY_LABEL: u64 = 0;

/// It only shortens or scatters the keys of an index. No outcome depends on it.
pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The hash of each key and value, with the id of each instance that has them.
#[derive(Clone, Debug, Default)]
pub(super) struct Labels(SmallSet<(u64, Name)>);

fn labels_of(instance: &Instance) -> impl Iterator<Item = u64> {
    let is_indexed = instance.metadata().len() <= MOST_LABELS;
    let own = instance.metadata().take_while(move |_| is_indexed).map(hash);
    own.chain((!is_indexed).then_some(ANY_LABEL))
}

impl Labels {
    pub fn add(&mut self, id: &Name, instance: &Instance) {
        for label in labels_of(instance) {
            self.0.insert((label, id.clone()), ());
        }
    }

    pub fn remove(&mut self, id: &Name, instance: &Instance) {
        for label in labels_of(instance) {
            self.0.remove(&(label, id.clone()));
        }
    }

    /// In order after `after`, the ids of all instances that match, among some that do not. Of those that are indexed,
    /// there are no more than have the rarest of the labels. There are none if no label is wanted.
    pub fn candidates<'a>(
        &'a self,
        wanted: &Metadata,
        after: &str,
    ) -> impl Iterator<Item = &'a Name> + use<'a> {
        let labels: Vec<_> = wanted.iter().map(|(key, value)| hash((key.as_str(), value.as_str()))).collect();
        let mut last = Name::new(after);
        std::iter::from_fn(move || {
            let furthest = labels.iter().try_fold(None, |furthest, label| {
                self.next_with(*label, &last).map(|id| furthest.max(Some(id)))
            });
            let unindexed = self.next_with(ANY_LABEL, &last).filter(|_| !labels.is_empty());
            furthest.flatten().into_iter().chain(unindexed).min().inspect(|id| last = Name::clone(id))
        })
    }

    fn next_with(&self, label: u64, after: &Name) -> Option<&Name> {
        let ((found, id), ()) = self.0.iter_from(Bound::Excluded(&(label, after.clone()))).next()?;
        (*found == label).then_some(id)
    }

    pub fn heap_size(&self) -> usize {
        self.0.heap_size()
    }
}
