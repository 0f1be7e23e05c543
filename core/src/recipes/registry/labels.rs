//! A service's instances by their metadata.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::instance::{Instance, Metadata};
use crate::types::{Name, SmallSet};

/// It only shortens or scatters the keys of an index. No outcome depends on it.
pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The hash of each key and value, with the id of each instance that has them.
#[derive(Clone, Debug, Default)]
pub(super) struct Labels(SmallSet<(u64, Name)>);

impl Labels {
    pub fn add(&mut self, id: &Name, instance: &Instance) {
        for label in instance.metadata() {
            self.0.insert((hash(label), id.clone()), ());
        }
    }

    pub fn remove(&mut self, id: &Name, instance: &Instance) {
        for label in instance.metadata() {
            self.0.remove(&(hash(label), id.clone()));
        }
    }

    /// In order after `after`, the ids of all instances that match, among some that do not. There are no more than
    /// have the rarest of the labels, and none if no label is wanted.
    pub fn candidates<'a>(
        &'a self,
        wanted: &Metadata,
        after: &str,
    ) -> impl Iterator<Item = &'a Name> + use<'a> {
        let labels: Vec<_> = wanted.iter().map(|(key, value)| hash((key.as_str(), value.as_str()))).collect();
        let mut last = Name::new(after);
        std::iter::from_fn(move || {
            let mut furthest = None;
            for label in &labels {
                let mut later = self.0.iter_from(std::ops::Bound::Excluded(&(*label, last.clone())));
                let ((_, id), ()) = later.next().filter(|((found, _), ())| found == label)?;
                furthest = furthest.max(Some(id));
            }
            last = furthest?.clone();
            furthest
        })
    }

    pub fn heap_size(&self) -> usize {
        self.0.heap_size()
    }
}
