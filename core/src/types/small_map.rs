//! An ordered map that is cheap to copy, and small when it has few entries.

use std::borrow::Borrow;
use std::ops::Bound;

use imbl::OrdMap;

use super::heap;

const FEW: usize = 16;

/// Most maps in the tree have one or two entries, and a B-tree's smallest page has room for sixteen.
#[derive(Clone)]
pub(crate) enum SmallMap<K, V> {
    /// In order of key.
    Few(Vec<(K, V)>),
    Many(OrdMap<K, V>),
}

pub(crate) type SmallSet<K> = SmallMap<K, ()>;

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

fn search<K: Borrow<Q>, V, Q: Ord + ?Sized>(entries: &[(K, V)], key: &Q) -> Result<usize, usize> {
    entries.binary_search_by(|(other, _)| other.borrow().cmp(key))
}

impl<K: Ord + Clone, V: Clone> SmallMap<K, V> {
    /// A B-tree that gets its entries all at once fills its pages.
    pub fn from_sorted(mut entries: Vec<(K, V)>) -> Self {
        if entries.len() > FEW {
            return Self::Many(entries.into_iter().collect());
        }
        entries.shrink_to_fit();
        Self::Few(entries)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Few(entries) => entries.len(),
            Self::Many(map) => map.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.get_key_value(key).map(|(_, value)| value)
    }

    pub fn get_key_value<Q: Ord + ?Sized>(&self, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        match self {
            Self::Few(entries) => search(entries, key).ok().map(|index| pair(&entries[index])),
            Self::Many(map) => map.get_key_value(key),
        }
    }

    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.get_key_value_mut(key).map(|(_, value)| value)
    }

    pub fn get_key_value_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<(&K, &mut V)>
    where
        K: Borrow<Q>,
    {
        match self {
            Self::Few(entries) => {
                let index = search(entries, key).ok()?;
                let (key, value) = &mut entries[index];
                Some((key, value))
            }
            Self::Many(map) => map.get_key_value_mut(key),
        }
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let entries = match self {
            Self::Few(entries) => entries,
            Self::Many(map) => return map.insert(key, value),
        };
        match search(entries, &key) {
            Ok(index) => return Some(std::mem::replace(&mut entries[index].1, value)),
            Err(index) => {
                entries.reserve_exact(1);
                entries.insert(index, (key, value));
            }
        }
        if entries.len() > FEW {
            *self = Self::from_sorted(std::mem::take(entries));
        }
        None
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.remove_entry(key).map(|(_, value)| value)
    }

    pub fn remove_entry<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<(K, V)>
    where
        K: Borrow<Q>,
    {
        match self {
            Self::Few(entries) => {
                let removed = entries.remove(search(entries, key).ok()?);
                if entries.capacity() > 2 * entries.len() + 1 {
                    entries.shrink_to_fit();
                }
                Some(removed)
            }
            Self::Many(map) => {
                let removed = map.remove_with_key(key);
                if map.len() <= FEW / 2 {
                    *self = Self::from_sorted(std::mem::take(map).into_iter().collect());
                }
                removed
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.iter_from::<K>(Bound::Unbounded)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn iter_from<'a, Q: Ord + ?Sized>(
        &'a self,
        start: Bound<&Q>,
    ) -> impl Iterator<Item = (&'a K, &'a V)> + use<'a, K, V, Q>
    where
        K: Borrow<Q>,
    {
        let (few, mut many) = match self {
            Self::Few(entries) => (&entries[first_index(entries, start)..], None),
            Self::Many(map) => (&[][..], Some(map.range::<_, Q>((start, Bound::Unbounded)))),
        };
        few.iter().map(pair).chain(std::iter::from_fn(move || many.as_mut()?.next()))
    }

    pub fn first_key(&self) -> Option<&K> {
        match self {
            Self::Few(entries) => entries.first(),
            Self::Many(map) => map.get_min(),
        }
        .map(|(key, _)| key)
    }

    /// The lowest key that is not below this one.
    pub fn key_from(&self, key: &K) -> Option<&K> {
        match self {
            Self::Few(entries) => entries.get(first_index(entries, Bound::Included(key))).map(pair),
            Self::Many(map) => map.get_next(key),
        }
        .map(|(key, _)| key)
    }

    /// The highest key that is below this one.
    pub fn key_before(&self, key: &K) -> Option<&K> {
        match self {
            Self::Few(entries) => entries[..first_index(entries, Bound::Included(key))].last().map(pair),
            Self::Many(map) => map.range::<_, K>(..key).next_back(),
        }
        .map(|(key, _)| key)
    }

    /// Without what its keys and values point to. It depends on the length alone, so sums of it never drift.
    pub fn heap_size(&self) -> usize {
        match self.len() {
            len @ ..=FEW => heap::allocation(len * size_of::<(K, V)>()),
            len => (len + FEW) * heap::tree_entry::<(K, V)>(),
        }
    }
}

fn pair<K, V>((key, value): &(K, V)) -> (&K, &V) {
    (key, value)
}

fn first_index<K: Borrow<Q>, V, Q: Ord + ?Sized>(entries: &[(K, V)], start: Bound<&Q>) -> usize {
    match start {
        Bound::Unbounded => 0,
        Bound::Included(key) => search(entries, key).unwrap_or_else(|index| index),
        Bound::Excluded(key) => search(entries, key).map_or_else(|index| index, |index| index + 1),
    }
}

impl<K, V> std::fmt::Debug for SmallMap<K, V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SmallMap").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn it_agrees_with_a_b_tree_as_it_grows_and_shrinks(keys in prop::collection::vec(0..40u8, 400)) {
            let (mut map, mut model) = (SmallMap::default(), BTreeMap::new());
            for (turn, key) in keys.into_iter().enumerate() {
                if turn / 100 % 2 == 0 {
                    prop_assert_eq!(map.insert(key, turn), model.insert(key, turn));
                } else {
                    prop_assert_eq!(map.remove(&key), model.remove(&key));
                }
                prop_assert!(map.iter().eq(&model));
                prop_assert!(map.iter_from(Bound::Excluded(&20)).eq(model.range(21..)));
                prop_assert_eq!(map.key_from(&key), model.range(key..).next().map(|(key, _)| key));
                prop_assert_eq!(map.key_before(&key), model.range(..key).next_back().map(|(key, _)| key));
            }
        }
    }
}
