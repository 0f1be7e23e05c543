//! A node's children, in order of name.

use std::ops::Bound;

use smol_str::SmolStr;
use triomphe::Arc;

use super::claim_index::ClaimIndex;
use super::totals::Totals;
use crate::types::{Name, SmallMap, heap};

/// What a parent must know of a child.
pub(crate) trait Child: Clone {
    /// Whether it is a claim, if its name is that of one. That never changes.
    fn may_be_claim(&self) -> bool;
    /// Of itself and its descendants.
    fn totals(&self) -> Totals;
}

/// A held lock has one child, which needs no map, no index and no totals.
#[derive(Clone, Debug, Default)]
pub(crate) enum Children<C> {
    #[default]
    None,
    /// With its name, or its whole path where that is kept elsewhere too.
    One(SmolStr, Arc<C>),
    Many(Box<Siblings<C>>),
}

#[derive(Clone, Debug)]
pub(crate) struct Siblings<C> {
    by_name: SmallMap<Name, Arc<C>>,
    claims: ClaimIndex,
    totals: Totals,
}

fn last_name(text: &str) -> &str {
    text.rsplit_once('/').map_or(text, |(_, name)| name)
}

fn ends_in(text: &str, name: &str) -> bool {
    text.strip_suffix(name).is_some_and(|parent| parent.is_empty() || parent.ends_with('/'))
}

impl<C: Child> Children<C> {
    pub fn from_sorted(mut children: Vec<(Name, Arc<C>)>) -> Self {
        if children.len() <= 1 {
            return children.pop().map_or(Self::None, |(name, child)| Self::One(name, child));
        }
        let mut claims = ClaimIndex::default();
        children.iter().for_each(|(name, child)| claims.add(name, child.may_be_claim()));
        let totals = children.iter().map(|(_, child)| child.totals()).sum();
        Self::Many(Box::new(Siblings { by_name: SmallMap::from_sorted(children), claims, totals }))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::None => 0,
            Self::One(..) => 1,
            Self::Many(siblings) => siblings.by_name.len(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Arc<C>> {
        match self {
            Self::None => None,
            Self::One(text, child) => ends_in(text, name).then_some(child),
            Self::Many(siblings) => siblings.by_name.get(name),
        }
    }

    /// The caller must `grow` the totals by what it changes.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Arc<C>> {
        match self {
            Self::None => None,
            Self::One(text, child) => ends_in(text, name).then_some(child),
            Self::Many(siblings) => siblings.by_name.get_mut(name),
        }
    }

    /// Of the children and all below them.
    pub fn totals(&self) -> Totals {
        match self {
            Self::None => Totals::default(),
            Self::One(_, child) => child.totals(),
            Self::Many(siblings) => siblings.totals,
        }
    }

    pub fn grow(&mut self, growth: Totals) {
        if let Self::Many(siblings) = self {
            siblings.totals = siblings.totals + growth;
        }
    }

    /// The child that has no siblings.
    pub fn only(&self) -> Option<(&str, &C)> {
        if let Self::One(text, child) = self { Some((last_name(text), child)) } else { None }
    }

    /// `None` unless there are several children.
    pub fn claims(&self) -> Option<&ClaimIndex> {
        if let Self::Many(siblings) = self { Some(&siblings.claims) } else { None }
    }

    pub fn iter_from<'a>(
        &'a self,
        start: Bound<&str>,
    ) -> impl Iterator<Item = (&'a str, &'a C)> + use<'a, C> {
        let only = self.only().filter(|(name, _)| match start {
            Bound::Unbounded => true,
            Bound::Included(start) => *name >= start,
            Bound::Excluded(start) => *name > start,
        });
        let mut many =
            if let Self::Many(siblings) = self { Some(siblings.by_name.iter_from(start)) } else { None };
        let many = std::iter::from_fn(move || many.as_mut()?.next());
        only.into_iter().chain(many.map(|(name, child)| (name.as_str(), &**child)))
    }

    /// `text` is the new child's name or its path.
    pub fn insert(&mut self, text: SmolStr, child: Arc<C>) {
        let name = |text: SmolStr| if text.starts_with('/') { last_name(&text).into() } else { text };
        *self = match std::mem::take(self) {
            Self::None => Self::One(text, child),
            Self::One(first_text, first) => {
                let mut both = vec![(name(first_text), first), (name(text), child)];
                both.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                Self::from_sorted(both)
            }
            Self::Many(mut siblings) => {
                let name = name(text);
                siblings.claims.add(&name, child.may_be_claim());
                siblings.totals = siblings.totals + child.totals();
                siblings.by_name.insert(name, child);
                Self::Many(siblings)
            }
        };
    }

    pub fn remove(&mut self, name: &str) -> Option<Arc<C>> {
        let Self::Many(siblings) = self else {
            let child = self.get(name)?.clone();
            *self = Self::None;
            return Some(child);
        };
        let (name, child) = siblings.by_name.remove_entry(name)?;
        siblings.claims.remove(&name, child.may_be_claim());
        siblings.totals = siblings.totals - child.totals();
        if siblings.by_name.len() == 1 {
            let (name, last) =
                siblings.by_name.iter().next().map(|(name, last)| (name.clone(), last.clone()))?;
            *self = Self::One(name, last);
        }
        Some(child)
    }

    /// Without the children themselves and their names.
    pub fn heap_size(&self) -> usize {
        let Self::Many(siblings) = self else { return 0 };
        heap::allocation(size_of::<Siblings<C>>())
            + siblings.by_name.heap_size()
            + siblings.claims.heap_size()
    }
}
