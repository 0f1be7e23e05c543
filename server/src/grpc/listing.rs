//! The feed of a node's children, each known by its name: all of them, then each that comes, changes or goes.

use std::collections::BTreeMap;

use latchd_core::{Data, Error, Event, EventKind, Path, Stat, Topic, TreeView, Zxid};
use latchd_recipes::group;
use prost::Message;

use super::feed::{Feed, Start};
use super::paging::{self, PAGE_ITEMS};

/// A message of such a feed.
pub(super) trait Part: Message + 'static {
    type Entry: Message;

    fn new(reset: bool, present: Vec<Self::Entry>, gone: Vec<String>) -> Self;
    fn set_last(&mut self);
}

macro_rules! part {
    ($message:ty, $entry:ty) => {
        impl Part for $message {
            type Entry = $entry;

            fn new(reset: bool, present: Vec<$entry>, gone: Vec<String>) -> Self {
                Self { reset, present, gone, more: true }
            }

            fn set_last(&mut self) {
                self.more = false;
            }
        }
    };
}

part!(latchd_proto::v1::WatchServiceResponse, latchd_proto::v1::Instance);
part!(latchd_proto::v1::WatchGroupResponse, latchd_proto::v1::GroupMember);

type Parse<E> = Box<dyn Fn(&str, &Data, &Stat) -> Option<E> + Send>;

pub(super) struct Listing<P: Part> {
    parent: Path,
    /// A child for which it gives nothing counts as gone.
    parse: Parse<P::Entry>,
    sent_up_to: String,
}

impl<P: Part> Listing<P> {
    pub fn of(parent: Path, parse: impl Fn(&str, &Data, &Stat) -> Option<P::Entry> + Send + 'static) -> Self {
        Self { parent, parse: Box::new(parse), sent_up_to: String::new() }
    }
}

impl<P: Part> Feed for Listing<P> {
    type Item = P;

    fn topics(&self) -> Vec<Topic> {
        vec![Topic::Subtree(self.parent.clone())]
    }

    fn page(&mut self, tree: TreeView<'_>, start: Start) -> Result<(P, bool), Error> {
        let after = if start == Start::NextPage { self.sent_up_to.as_str() } else { "" };
        let entries = group::members(tree, &self.parent, after)?
            .filter_map(|(id, node)| Some((id, (self.parse)(id, &node.data, &node.stat())?)));
        let (entries, more) = paging::page(entries, PAGE_ITEMS, |(_, entry)| entry.encoded_len());
        self.sent_up_to = entries.last().map(|(id, _)| id.to_string()).unwrap_or_default();
        Ok((
            P::new(
                start != Start::NextPage,
                entries.into_iter().map(|(_, entry)| entry).collect(),
                Vec::new(),
            ),
            more,
        ))
    }

    /// A child that replaces another of its name is one change, and is never seen to be gone.
    fn changed(
        &mut self,
        tree: TreeView<'_>,
        changes: &[&Event],
    ) -> Result<impl IntoIterator<Item = P>, Error> {
        tree.find(&self.parent)?;
        let is_listed = |change: &&&Event| {
            change.path.split().is_some_and(|(parent, _)| parent == self.parent.as_str())
                && change.may_read_parent(tree.caller())
        };
        let latest: BTreeMap<_, _> =
            changes.iter().filter(is_listed).map(|change| (change.path.name(), change)).collect();
        let states = latest.into_iter().map(move |(id, change)| {
            let is_there = change.kind != EventKind::Deleted && change.may_read(tree.caller());
            is_there.then(|| (self.parse)(id, &change.data, &change.stat)).flatten().ok_or(id)
        });
        let part = |states: Vec<Result<P::Entry, &str>>| {
            let gone = states.iter().filter_map(|state| Some(state.as_ref().err()?.to_string())).collect();
            P::new(false, states.into_iter().flatten().collect(), gone)
        };
        Ok(paging::pages(states, |state| state.as_ref().map_or_else(|id| id.len(), Message::encoded_len))
            .map(part))
    }

    fn seal(part: &mut P, _: Zxid) {
        part.set_last();
    }
}
