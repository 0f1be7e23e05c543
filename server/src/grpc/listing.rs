//! The feed of a node's children, each known by its name: all of them, then each that comes, changes or goes.

use std::collections::BTreeMap;

use latchd_core::{Data, Error, Event, EventKind, Path, Stat, Topic, TreeView};
use prost::Message;

use super::feed::{Change, Feed, Start, Variant};
use super::paging::{self, PAGE_ITEMS};

/// A message of such a feed.
pub(super) trait Part: Message + 'static {
    type Entry: Message;

    fn new(reset: bool, present: Vec<Self::Entry>, gone: Vec<String>, more: bool) -> Self;
}

macro_rules! part {
    ($message:ty, $entry:ty) => {
        impl Part for $message {
            type Entry = $entry;

            fn new(reset: bool, present: Vec<$entry>, gone: Vec<String>, more: bool) -> Self {
                Self { reset, present, gone, more }
            }
        }
    };
}

part!(latchd_proto::v1::WatchServiceResponse, latchd_proto::v1::Instance);
part!(latchd_proto::v1::WatchGroupResponse, latchd_proto::v1::GroupMember);

/// Which children of a node are listed, and as what.
pub(super) trait Entries: Send + 'static {
    type Part: Part;

    /// All that its request says beside the node.
    fn variant(&self) -> String;

    /// As in [`Feed`].
    fn is_adaptive(&self) -> bool {
        false
    }

    /// As in [`Feed`].
    fn adapt(&mut self, _tree: TreeView<'_>, _parent: &Path) -> bool {
        false
    }

    /// In order of name, after `after`.
    fn present<'a>(
        &'a self,
        tree: TreeView<'a>,
        parent: &Path,
        after: &str,
    ) -> Result<impl Iterator<Item = (String, Entry<Self>)>, Error>;

    /// A child for which it gives nothing counts as gone.
    fn of_event(&self, name: &str, data: &Data, stat: &Stat) -> Option<Entry<Self>>;
}

pub(super) type Entry<E> = <<E as Entries>::Part as Part>::Entry;

pub(super) struct Listing<E> {
    pub parent: Path,
    pub entries: E,
}

impl<E: Entries> Feed for Listing<E> {
    type Item = E::Part;

    fn topics(&self) -> Vec<Topic> {
        vec![Topic::Subtree(self.parent.clone())]
    }

    fn variant(&self) -> Option<Variant> {
        Some(Variant(self.parent.clone(), self.entries.variant()))
    }

    fn is_adaptive(&self) -> bool {
        self.entries.is_adaptive()
    }

    fn adapt(&mut self, tree: TreeView<'_>) -> bool {
        self.entries.adapt(tree, &self.parent)
    }

    fn weight(&self, tree: TreeView<'_>) -> usize {
        tree.read(&self.parent).map_or(0, paging::weight_of_children)
    }

    fn page(&mut self, tree: TreeView<'_>, start: &Start) -> Result<(E::Part, Option<String>), Error> {
        let entries = self.entries.present(tree, &self.parent, start.after().unwrap_or_default())?;
        let (entries, more) = paging::page(entries, PAGE_ITEMS, |(_, entry)| entry.encoded_len());
        let next = entries.last().filter(|_| more).map(|(name, _)| name.clone());
        let present = entries.into_iter().map(|(_, entry)| entry).collect();
        Ok((Part::new(start.after().is_none(), present, Vec::new(), more), next))
    }

    /// A child that replaces another of its name is one change, and is never seen to be gone.
    fn changed(
        &mut self,
        tree: TreeView<'_>,
        change: Change<'_>,
    ) -> Result<impl IntoIterator<Item = E::Part>, Error> {
        // Silence would pass for "nothing has changed".
        let own = change.events.iter().rfind(|event| event.path == self.parent);
        own.filter(|event| event.kind != EventKind::Deleted)
            .map_or(Ok(()), |event| tree.require_read(event))?;
        let is_listed = |event: &&&Event| {
            event.path.split().is_some_and(|(parent, _)| parent == self.parent.as_str())
                && tree.allows_read(&event.parent_acl)
        };
        let latest: BTreeMap<_, _> =
            change.events.iter().filter(is_listed).map(|event| (event.path.name(), event)).collect();
        let states = latest.into_iter().map(move |(name, event)| {
            let is_there = event.kind != EventKind::Deleted && tree.allows_read(&event.acl);
            is_there.then(|| self.entries.of_event(name, &event.data, &event.stat)).flatten().ok_or(name)
        });
        let size = |state: &Result<Entry<E>, &str>| {
            state.as_ref().map_or_else(|name| name.len(), Message::encoded_len)
        };
        let mut pages = paging::pages(states, size).peekable();
        Ok(std::iter::from_fn(move || {
            let states = pages.next()?;
            let gone = states.iter().filter_map(|state| Some(state.as_ref().err()?.to_string())).collect();
            Some(E::Part::new(false, states.into_iter().flatten().collect(), gone, pages.peek().is_some()))
        }))
    }
}
