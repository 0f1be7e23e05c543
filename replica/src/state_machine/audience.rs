//! Those who follow one topic.

use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

/// Most topics have one, and a few have thousands. Their order does not depend on a hash, so a run can be replayed.
#[derive(Default)]
pub(super) enum Audience<T> {
    #[default]
    Nobody,
    One(T),
    Many(Box<IndexSet<T, RandomState>>),
}

impl<T: Hash + Eq> Audience<T> {
    pub fn len(&self) -> usize {
        match self {
            Self::Nobody => 0,
            Self::One(_) => 1,
            Self::Many(all) => all.len(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let (one, many) = match self {
            Self::Nobody => (None, None),
            Self::One(only) => (Some(only), None),
            Self::Many(all) => (None, Some(all.iter())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    /// Whether it is new.
    pub fn insert(&mut self, newcomer: T) -> bool {
        let before = self.len();
        *self = match std::mem::take(self) {
            Self::One(first) if first != newcomer => {
                Self::Many(Box::new([first, newcomer].into_iter().collect()))
            }
            Self::Nobody | Self::One(_) => Self::One(newcomer),
            Self::Many(mut all) => {
                all.insert(newcomer);
                Self::Many(all)
            }
        };
        self.len() > before
    }

    /// Whether it was there.
    pub fn remove(&mut self, member: &(impl Hash + indexmap::Equivalent<T>)) -> bool {
        match self {
            Self::One(only) if member.equivalent(only) => {
                *self = Self::Nobody;
                true
            }
            Self::Many(all) => all.swap_remove(member),
            _ => false,
        }
    }

    pub fn drain(&mut self, mut each: impl FnMut(T)) {
        match self {
            Self::Many(all) => all.drain(..).for_each(each),
            _ => {
                if let Self::One(only) = std::mem::take(self) {
                    each(only);
                }
            }
        }
    }
}
