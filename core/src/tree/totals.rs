//! Sums over a subtree, kept current by every change, so that nothing walks the tree to learn its size.

use std::iter::Sum;
use std::ops::{Add, Sub};

/// Of some nodes, or a change to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    pub nodes: i64,
    /// Of their data.
    pub bytes: i64,
    /// The nodes whose ACL is not the open one.
    pub protected: i64,
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            nodes: self.nodes + other.nodes,
            bytes: self.bytes + other.bytes,
            protected: self.protected + other.protected,
        }
    }
}

impl Sub for Totals {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + Self { nodes: -other.nodes, bytes: -other.bytes, protected: -other.protected }
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
