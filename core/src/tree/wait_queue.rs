//! A node's wait queue: its claims, in order. A claim is an ephemeral child whose name ends in ten digits.

use super::children::Child;
use super::claim_index::{ClaimIndex, Position};
use super::claim_name::{ClaimKind, Family, split_sequence};
use super::node::Node;
use crate::types::SmallSet;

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
        self.only().iter().count() + self.sets().map(SmallSet::len).sum::<usize>()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn has(self, name: &str) -> bool {
        self.0.child(name).is_some_and(|child| is_claim(name, child))
    }

    pub fn first(self) -> Option<(&'a str, &'a Node)> {
        let first = self.first_name()?;
        Some((first, self.0.child(first)?))
    }

    pub fn first_name(self) -> Option<&'a str> {
        self.only().or_else(|| Some(&self.sets().filter_map(SmallSet::first_key).min()?.name))
    }

    pub fn iter(self) -> impl Iterator<Item = (&'a str, &'a Node)> {
        self.names().filter_map(move |name| Some((name, self.0.child(name)?)))
    }

    pub fn names(self) -> impl Iterator<Item = &'a str> {
        let mut sets: Vec<_> = self.sets().map(|set| set.keys().peekable()).collect();
        self.only().into_iter().chain(std::iter::from_fn(move || {
            let heads = sets.iter_mut().filter_map(|set| Some((*set.peek()?, set)));
            Some(heads.min_by_key(|(head, _)| *head)?.1.next()?.name.as_str())
        }))
    }

    /// The nearest claim that keeps this one waiting. This is the one rule of every kind of lock.
    pub fn blocker_of(self, name: &str) -> Option<&'a str> {
        if self.first_name()? == name {
            return None;
        }
        let position = Position::of(name.into())?;
        match ClaimKind::of(name) {
            ClaimKind::Plain | ClaimKind::Write | ClaimKind::PermitWaiter => {
                self.nearest_before(&position, true)
            }
            // Its own writer has the same number.
            ClaimKind::Read => self.nearest_before(&position.start_of_number(), false),
            ClaimKind::Lease => None,
        }
    }

    /// Whether the claim holds.
    pub fn admits(self, name: &str) -> bool {
        self.blocker_of(name).is_none()
    }

    /// The libraries that have claims here, also those that are not in the queue.
    pub(crate) fn families(self) -> impl Iterator<Item = Family> {
        let only = self.0.only_child().and_then(|(name, child)| Family::of_name(name, child.may_be_claim()));
        let index = self.index();
        Family::ALL
            .into_iter()
            .filter(move |family| only == Some(*family) || index.is_some_and(|index| index.has(*family)))
    }

    fn nearest_before(self, position: &Position, counts_readers: bool) -> Option<&'a str> {
        let Some(ClaimIndex { readers, others, .. }) = self.index() else {
            let counts = |only: Position| only < *position && (counts_readers || !only.reads);
            return self.only().filter(|only| Position::of((*only).into()).is_some_and(counts));
        };
        let reader = counts_readers.then(|| readers.key_before(position)).flatten();
        Some(&others.key_before(position).max(reader)?.name)
    }

    /// The claim that is the node's only child, and so is in no index.
    fn only(self) -> Option<&'a str> {
        self.0.only_child().filter(|(name, child)| is_claim(name, child)).map(|(name, _)| name)
    }

    fn index(self) -> Option<&'a ClaimIndex> {
        self.0.extra.as_ref()?.children.claims()
    }

    fn sets(self) -> impl Iterator<Item = &'a SmallSet<Position>> {
        self.index()
            .into_iter()
            .flat_map(|index| [&index.others, &index.readers])
            .filter(|set| !set.is_empty())
    }
}

fn is_claim(name: &str, child: &Node) -> bool {
    child.may_be_claim() && split_sequence(name).is_some()
}
