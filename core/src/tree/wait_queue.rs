//! A node's wait queue: its claims, in order. A claim is an ephemeral child whose name ends in ten digits.

use imbl::OrdSet;

use super::claim_index::Position;
use super::claim_name::{ClaimKind, Family};
use super::node::Node;
use crate::types::Name;

/// A node's claims. Nothing here lists or sorts them: each step is O(log n).
#[derive(Clone, Copy)]
pub struct WaitQueue<'a>(&'a Node);

impl Node {
    pub fn wait_queue(&self) -> WaitQueue<'_> {
        WaitQueue(self)
    }
}

impl<'a> WaitQueue<'a> {
    pub fn len(self) -> usize {
        self.sets().map(OrdSet::len).sum()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn has(self, name: &str) -> bool {
        Position::of(name.into()).is_some_and(|position| self.sets().any(|set| set.contains(&position)))
    }

    pub fn first(self) -> Option<(&'a Name, &'a Node)> {
        let first = self.first_name()?;
        Some((first, self.0.child(first)?))
    }

    pub fn first_name(self) -> Option<&'a Name> {
        Some(&self.sets().filter_map(OrdSet::get_min).min()?.name)
    }

    pub fn iter(self) -> impl Iterator<Item = (&'a Name, &'a Node)> {
        self.names().filter_map(move |name| Some((name, self.0.child(name)?)))
    }

    pub fn names(self) -> impl Iterator<Item = &'a Name> {
        let mut sets: Vec<_> = self.sets().map(|set| set.iter().peekable()).collect();
        std::iter::from_fn(move || {
            let heads = sets.iter_mut().filter_map(|set| Some((*set.peek()?, set)));
            Some(&heads.min_by_key(|(head, _)| *head)?.1.next()?.name)
        })
    }

    /// The nearest claim that keeps this one waiting. This is the one rule of every kind of lock.
    pub fn blocker_of(self, name: &str) -> Option<&'a Name> {
        if self.first_name()? == name {
            return None;
        }
        match ClaimKind::of(name) {
            ClaimKind::Plain | ClaimKind::Write | ClaimKind::PermitWaiter => self.predecessor(name),
            ClaimKind::Read => self.writer_ahead_of(name),
            ClaimKind::Lease => None,
        }
    }

    /// Whether the claim holds.
    pub fn admits(self, name: &str) -> bool {
        self.blocker_of(name).is_none()
    }

    /// The libraries that have claims here, also those that are not in the queue.
    pub(crate) fn families(self) -> impl Iterator<Item = Family> {
        let index = self.0.extra.as_ref().map(|extra| &extra.claims);
        Family::ALL.into_iter().filter(move |family| index.is_some_and(|index| index.has(*family)))
    }

    fn predecessor(self, name: &str) -> Option<&'a Name> {
        let position = Position::of(name.into())?;
        let nearest = self.sets().filter_map(|set| set.range::<_, Position>(..&position).next_back()).max();
        nearest.map(|ahead| &ahead.name)
    }

    /// The nearest claim before this one that is not a reader's, nor its own writer's.
    fn writer_ahead_of(self, name: &str) -> Option<&'a Name> {
        let start_of_number = Position::of(name.into())?.start_of_number();
        Some(&self.0.extra.as_ref()?.claims.others.range(..start_of_number).next_back()?.name)
    }

    fn sets(self) -> impl Iterator<Item = &'a OrdSet<Position>> {
        let both = self.0.extra.iter().flat_map(|extra| [&extra.claims.others, &extra.claims.readers]);
        both.filter(|set| !set.is_empty())
    }
}
