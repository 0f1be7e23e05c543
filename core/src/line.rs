//! The claims on a node, in order: its ephemeral children whose names end in ten digits.

use imbl::OrdSet;

use crate::family::Families;
use crate::{Fate, Name, Node};

const DIGITS: usize = 10;

/// What a claim asks for. That is in its name, as Curator writes it, whoever made the claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Read,
    Write,
    /// One permit of a semaphore.
    Lease,
    /// It waits for permits.
    Applicant,
}

impl Mode {
    /// What comes just before the digits.
    pub const fn marker(self) -> &'static str {
        match self {
            Self::Plain => "lock-",
            Self::Read => "__READ__",
            Self::Write => "__WRIT__",
            Self::Lease => "lease-",
            Self::Applicant => "permits-lock-",
        }
    }

    /// From a claim's name, with or without its digits.
    pub fn of(name: &str) -> Self {
        let prefix = name.trim_end_matches(|character: char| character.is_ascii_digit());
        let marked = [Self::Read, Self::Write, Self::Lease, Self::Applicant];
        marked.into_iter().find(|mode| prefix.ends_with(mode.marker())).unwrap_or(Self::Plain)
    }
}

/// A name's prefix and its ten digits.
pub(crate) fn split_sequence(name: &str) -> Option<(&str, &str)> {
    let parts = name.split_at_checked(name.len().checked_sub(DIGITS)?);
    parts.filter(|(_, digits)| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// A reader that shares a writer's number comes after it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    sequence: u64,
    reads: bool,
    name: Name,
}

impl Place {
    fn of(name: Name) -> Option<Self> {
        let (prefix, digits) = split_sequence(&name)?;
        Some(Self { sequence: digits.parse().ok()?, reads: prefix.ends_with(Mode::Read.marker()), name })
    }
}

/// Readers are kept apart, so that one finds the writer ahead of it without passing the others.
#[derive(Clone, Debug, Default)]
pub(crate) struct Index {
    readers: OrdSet<Place>,
    others: OrdSet<Place>,
    pub families: Families,
}

impl Index {
    pub fn add(&mut self, name: &Name, child: &Node) {
        self.families.count(name, child, 1);
        if let Some(place) = child.is_claimed().then(|| Place::of(name.clone())).flatten() {
            self.set_of(&place).insert(place);
        }
    }

    pub fn remove(&mut self, name: &Name, child: &Node) {
        self.families.count(name, child, -1);
        if let Some(place) = child.is_claimed().then(|| Place::of(name.clone())).flatten() {
            self.set_of(&place).remove(&place);
        }
    }

    fn set_of(&mut self, place: &Place) -> &mut OrdSet<Place> {
        if place.reads { &mut self.readers } else { &mut self.others }
    }
}

impl Node {
    pub(crate) fn is_claimed(&self) -> bool {
        self.owner().is_some() || matches!(self.marks().fate, Fate::Lingers(_))
    }
}

/// A node's claims. Nothing here lists or sorts them: each step is O(log n).
#[derive(Clone, Copy)]
pub struct Line<'a>(pub(crate) &'a Node);

impl<'a> Line<'a> {
    pub fn len(self) -> usize {
        self.sets().map(OrdSet::len).sum()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn has(self, name: &str) -> bool {
        Place::of(name.into()).is_some_and(|place| self.sets().any(|set| set.contains(&place)))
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
        match Mode::of(name) {
            Mode::Plain | Mode::Write | Mode::Applicant => self.predecessor(name),
            Mode::Read => self.writer_ahead_of(name),
            Mode::Lease => None,
        }
    }

    pub fn admits(self, name: &str) -> bool {
        self.blocker_of(name).is_none()
    }

    fn predecessor(self, name: &str) -> Option<&'a Name> {
        let place = Place::of(name.into())?;
        let nearest = self.sets().filter_map(|set| set.range::<_, Place>(..&place).next_back()).max();
        nearest.map(|ahead| &ahead.name)
    }

    /// The nearest claim before this one that is not a reader's, nor its own writer's.
    fn writer_ahead_of(self, name: &str) -> Option<&'a Name> {
        let start_of_number = Place { reads: false, name: Name::default(), ..Place::of(name.into())? };
        Some(&self.0.annex.as_ref()?.line.others.range(..start_of_number).next_back()?.name)
    }

    fn sets(self) -> impl Iterator<Item = &'a OrdSet<Place>> {
        let both = self.0.annex.iter().flat_map(|annex| [&annex.line.others, &annex.line.readers]);
        both.filter(|set| !set.is_empty())
    }
}
