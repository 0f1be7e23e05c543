//! The index of a node's claims, which spares every operation on a lock a list of its siblings.

use super::claim_name::{ClaimKind, Family, split_sequence};
use crate::types::{Name, SmallSet};

/// A claim's position. A reader that shares a writer's number comes after it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    sequence: u64,
    pub reads: bool,
    pub name: Name,
}

impl Position {
    /// `None` for a name that does not end in ten digits.
    pub fn of(name: Name) -> Option<Self> {
        let (prefix, digits) = split_sequence(&name)?;
        Some(Self { sequence: digits.parse().ok()?, reads: prefix.ends_with(ClaimKind::Read.marker()), name })
    }

    /// Comes before every claim with the same number.
    pub fn start_of_number(self) -> Self {
        Self { reads: false, name: Name::default(), ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ClaimIndex {
    /// Readers are kept apart, so that one finds the writer ahead of it without passing the others.
    pub(super) readers: SmallSet<Position>,
    pub(super) others: SmallSet<Position>,
    /// How many children are of each `Family`. Some of those are in neither set.
    families: [u32; Family::ALL.len()],
}

impl ClaimIndex {
    /// `may_be_claim` is as `Node::may_be_claim` says of the child.
    pub fn add(&mut self, name: &Name, may_be_claim: bool) {
        self.count(name, may_be_claim, 1);
        if may_be_claim && let Some(position) = Position::of(name.clone()) {
            self.set_of(&position).insert(position, ());
        }
    }

    pub fn remove(&mut self, name: &Name, may_be_claim: bool) {
        self.count(name, may_be_claim, -1);
        if may_be_claim && let Some(position) = Position::of(name.clone()) {
            self.set_of(&position).remove(&position);
        }
    }

    pub fn has(&self, family: Family) -> bool {
        self.families[family as usize] > 0
    }

    pub fn heap_size(&self) -> usize {
        self.readers.heap_size() + self.others.heap_size()
    }

    fn count(&mut self, name: &str, may_be_claim: bool, change: i32) {
        if let Some(family) = Family::of_name(name, may_be_claim) {
            let count = &mut self.families[family as usize];
            *count = count.saturating_add_signed(change);
        }
    }

    fn set_of(&mut self, position: &Position) -> &mut SmallSet<Position> {
        if position.reads { &mut self.readers } else { &mut self.others }
    }
}
