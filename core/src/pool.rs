//! A node's children, ordered by how much each is in use.

use std::cmp::Ordering;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use crate::Name;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Seat {
    pub load: u32,
    /// Never 0.
    pub weight: u32,
    pub picks: u64,
}

/// Least load for its weight first, then fewest picks.
impl Ord for Seat {
    fn cmp(&self, other: &Self) -> Ordering {
        let cross = |a: &Self, b: &Self| (u64::from(a.load) * u64::from(b.weight), a.picks);
        cross(self, other).cmp(&cross(other, self))
    }
}

impl PartialOrd for Seat {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Seat {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Seat {}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pool {
    seats: OrdMap<Name, Seat>,
    order: OrdSet<(Seat, Name)>,
}

impl Pool {
    pub fn seat(&self, name: &str) -> Option<Seat> {
        self.seats.get(name).copied()
    }

    pub fn least_used_first(&self) -> impl Iterator<Item = &Name> {
        self.order.iter().map(|(_, name)| name)
    }

    /// A newcomer starts level with the next in turn, or it would win every tie for a long time.
    pub fn admit(&mut self, name: Name) {
        let picks = self.order.get_min().map_or(0, |(seat, _)| seat.picks);
        self.insert(name, Seat { load: 0, weight: 1, picks });
    }

    pub fn insert(&mut self, name: Name, seat: Seat) {
        self.seats.insert(name.clone(), seat);
        self.order.insert((seat, name));
    }

    pub fn remove(&mut self, name: &Name) -> Option<Seat> {
        let seat = self.seats.remove(name)?;
        self.order.remove(&(seat, name.clone()));
        Some(seat)
    }

    pub fn update(&mut self, name: &Name, change: impl FnOnce(&mut Seat)) {
        if let Some(mut seat) = self.remove(name) {
            change(&mut seat);
            self.insert(name.clone(), seat);
        }
    }
}
