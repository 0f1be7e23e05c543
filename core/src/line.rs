//! The claims on a node, in order: its ephemeral children whose names end in ten digits.

use imbl::OrdSet;

use crate::{Name, Node};

const DIGITS: usize = 10;

fn place(name: &Name) -> Option<(u64, Name)> {
    let suffix = name.get(name.len().checked_sub(DIGITS)?..)?;
    let sequence = suffix.parse().ok().filter(|_| !suffix.starts_with('+'))?;
    Some((sequence, name.clone()))
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Index(OrdSet<(u64, Name)>);

impl Index {
    pub fn add(&mut self, name: &Name, child: &Node) {
        if let Some(place) = child.owner().and_then(|_| place(name)) {
            self.0.insert(place);
        }
    }

    pub fn remove(&mut self, name: &Name) {
        if let Some(place) = place(name) {
            self.0.remove(&place);
        }
    }
}

/// A node's claims. Nothing here lists or sorts them: each step is O(log n).
#[derive(Clone, Copy)]
pub struct Line<'a>(pub(crate) &'a Node);

impl<'a> Line<'a> {
    pub fn len(self) -> usize {
        self.index().map_or(0, OrdSet::len)
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn first(self) -> Option<(&'a Name, &'a Node)> {
        self.claim(self.index()?.get_min()?)
    }

    pub fn iter(self) -> impl Iterator<Item = (&'a Name, &'a Node)> {
        self.index().into_iter().flatten().filter_map(move |place| self.claim(place))
    }

    /// The names of the claims ahead of this one, nearest first.
    pub fn ahead_of(self, name: &str) -> impl Iterator<Item = &'a Name> + use<'a> {
        let ahead = self.index().zip(place(&name.into())).map(|(index, place)| index.range(..place).rev());
        ahead.into_iter().flatten().map(|(_, name)| name)
    }

    fn index(self) -> Option<&'a OrdSet<(u64, Name)>> {
        self.0.annex.as_ref().map(|annex| &annex.line.0)
    }

    fn claim(self, (_, name): &'a (u64, Name)) -> Option<(&'a Name, &'a Node)> {
        Some((name, self.0.child(name)?))
    }
}
