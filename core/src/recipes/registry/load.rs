//! The order in which instances are picked.

use std::cmp::Ordering;

/// How much one instance is in use.
#[derive(Clone, Copy, Debug)]
pub struct InstanceLoad {
    /// How many picks of it are not released yet.
    pub load: u32,
    /// Load that it has from elsewhere.
    pub reported: u32,
    /// Never 0.
    pub weight: u32,
    /// Rises with each pick, so that equally loaded instances take turns.
    pub(crate) picks: u64,
    /// It was found disabled or empty, and is passed over until its data changes.
    pub(crate) parked: bool,
}

impl Default for InstanceLoad {
    fn default() -> Self {
        Self { load: 0, reported: 0, weight: 1, picks: 0, parked: false }
    }
}

/// Least load for its weight first, then fewest picks.
impl Ord for InstanceLoad {
    fn cmp(&self, other: &Self) -> Ordering {
        let load = |instance: &Self| u64::from(instance.load.saturating_add(instance.reported));
        let cross = |a: &Self, b: &Self| (load(a) * u64::from(b.weight), a.picks);
        cross(self, other).cmp(&cross(other, self))
    }
}

impl PartialOrd for InstanceLoad {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for InstanceLoad {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for InstanceLoad {}
