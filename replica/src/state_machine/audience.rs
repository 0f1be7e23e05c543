//! Those who follow one topic.

use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

/// Most topics have one, and a few have thousands. Their order does not depend on a hash, so a run can be replayed.
pub(super) enum Audience<T> {
    One(T),
    /// A third variant for nobody would make each entry of a table larger.
    Other(Option<Box<IndexSet<T, RandomState>>>),
}

impl<T> Default for Audience<T> {
    fn default() -> Self {
        Self::Other(None)
    }
}

impl<T: Hash + Eq> Audience<T> {
    pub fn len(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Other(all) => all.as_ref().map_or(0, |all| all.len()),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let (one, many) = match self {
            Self::One(only) => (Some(only), None),
            Self::Other(all) => (None, all.as_deref()),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    /// Whether it is new.
    pub fn insert(&mut self, newcomer: T) -> bool {
        let before = self.len();
        *self = match std::mem::take(self) {
            Self::One(first) if first != newcomer => {
                Self::Other(Some(Box::new([first, newcomer].into_iter().collect())))
            }
            Self::One(_) | Self::Other(None) => Self::One(newcomer),
            Self::Other(Some(mut all)) => {
                all.insert(newcomer);
                Self::Other(Some(all))
            }
        };
        self.len() > before
    }

    /// Whether it was there.
    pub fn remove(&mut self, member: &(impl Hash + indexmap::Equivalent<T>)) -> bool {
        match self {
            Self::One(only) if member.equivalent(only) => {
                *self = Self::default();
                true
            }
            Self::Other(Some(all)) => all.swap_remove(member),
            _ => false,
        }
    }

    pub fn drain(&mut self, mut each: impl FnMut(T)) {
        if let Self::Other(Some(all)) = self {
            all.drain(..).for_each(each);
        } else if let Self::One(only) = std::mem::take(self) {
            each(only);
        }
    }
}
