//! A node's children, ordered by how much each is in use, and the steps that borrow and weigh them.

use std::cmp::Ordering;

use imbl::{OrdMap, OrdSet};

use crate::execute::Execution;
use crate::{Effect, Error, Field, Name, Path, Permissions};

#[derive(Clone, Copy, Debug)]
pub struct Seat {
    /// How many holds have borrowed it.
    pub load: u32,
    /// Load that it has from elsewhere.
    pub reported: u32,
    /// Never 0.
    pub weight: u32,
    pub(crate) picks: u64,
    /// It was found unfit, and is passed over until its data changes.
    pub(crate) parked: bool,
}

impl Default for Seat {
    fn default() -> Self {
        Self { load: 0, reported: 0, weight: 1, picks: 0, parked: false }
    }
}

/// Least load for its weight first, then fewest picks.
impl Ord for Seat {
    fn cmp(&self, other: &Self) -> Ordering {
        let load = |seat: &Self| u64::from(seat.load.saturating_add(seat.reported));
        let cross = |a: &Self, b: &Self| (load(a) * u64::from(b.weight), a.picks);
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
    /// Those that are not parked.
    order: OrdSet<(Seat, Name)>,
}

impl Pool {
    pub fn seat(&self, name: &str) -> Option<Seat> {
        self.seats.get(name).copied()
    }

    /// A newcomer starts level with the next in turn, or it would win every tie for a long time.
    pub fn admit(&mut self, name: Name) {
        self.insert(name, Seat { picks: self.level(), ..Seat::default() });
    }

    pub fn unpark(&mut self, name: &str) {
        if self.seat(name).is_some_and(|seat| seat.parked) {
            let level = self.level();
            self.update(&name.into(), |seat| (seat.parked, seat.picks) = (false, level));
        }
    }

    pub fn insert(&mut self, name: Name, seat: Seat) {
        self.seats.insert(name.clone(), seat);
        if !seat.parked {
            self.order.insert((seat, name));
        }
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

    fn level(&self) -> u64 {
        self.order.get_min().map_or(0, |(seat, _)| seat.picks)
    }
}

impl Execution<'_> {
    pub fn borrow(&mut self, parent: &Path, wanted: &[Field], unfit: &Field) -> Result<Effect, Error> {
        self.holder()?;
        let none = || Error::NoInstance(parent.clone());
        let node = self.view().find(parent)?.ok_or_else(none)?;
        let mut to_park = Vec::new();
        let mut usable = |name: &Name| {
            let child = node.child(name)?;
            if child.data.bytes().is_empty() || Field::all_in(std::slice::from_ref(unfit), &child.data) {
                to_park.push(name.clone());
                return None;
            }
            let suits = self.view().may_read(child) && Field::all_in(wanted, &child.data);
            suits.then(|| (name.clone(), child.data.clone(), child.stat()))
        };
        let found = match node.pool() {
            Some(pool) => pool.order.iter().find_map(|(_, name)| usable(name)),
            None => node.children().find_map(|(name, _)| usable(name)),
        };
        let (name, data, stat) = found.ok_or_else(none)?;
        self.prepare_change();
        let pool = self.tree.pool_mut(parent.as_str());
        to_park.iter().for_each(|name| pool.update(name, |seat| seat.parked = true));
        pool.update(&name, |seat| (seat.load, seat.picks) = (seat.load.saturating_add(1), seat.picks + 1));
        let path = parent.child(&name);
        self.load(path.clone(), stat.czxid);
        Ok(Effect::Borrowed { path, data, stat })
    }

    pub fn adjust_seat(&mut self, path: &Path, change: impl FnOnce(&mut Seat)) -> Result<(), Error> {
        // Whoever makes a node may weigh it, whatever ACL they give it.
        if self.tree.get(path.as_str()).is_none_or(|node| node.czxid != self.zxid) {
            self.view().access(path, Permissions::WRITE)?;
        }
        if let Some((parent, name)) = path.split() {
            self.prepare_change();
            self.tree.pool_mut(parent).update(&name.into(), change);
        }
        Ok(())
    }
}
