//! What each kind of stream has of its own: a state, and then its changes.

use latchd_core::{Error, Event, Node, Path, Topic, TreeView, Zxid};

use super::payload::Payload;

/// It reads the tree as its caller may, and that tree may be further on than the events that it is given.
pub(super) trait Feed: Send + 'static {
    type Item: Payload;

    fn topics(&self) -> Vec<Topic>;

    /// Set if its messages depend on nothing but this, the subtree and what the caller may read. They are then encoded
    /// once for all such streams.
    fn variant(&self) -> Option<Variant> {
        None
    }

    /// Whether it chooses what it is about from the state. It then never resumes, as its last choice is not
    /// known.
    fn is_adaptive(&self) -> bool {
        false
    }

    /// Makes that choice, of which its variant tells. If it differs from the last, a fresh state is sent.
    fn adapt(&mut self, _tree: TreeView<'_>) -> bool {
        false
    }

    /// About how many items its fresh state goes through. It need not count past `LARGE`.
    fn weight(&self, _tree: TreeView<'_>) -> usize {
        0
    }

    /// Where the request itself asks to resume.
    fn resume_after(&self) -> Option<Zxid> {
        None
    }

    /// Tells a caller who asked to resume that the stream has now caught up.
    fn caught_up(&self) -> Option<Self::Item> {
        None
    }

    /// What happened after `zxid`, if the tree alone can tell. Otherwise recent events are replayed
    /// through `changed`, and if those are gone too, the stream starts afresh.
    fn missed(&mut self, _tree: TreeView<'_>, _zxid: Zxid) -> Result<Option<Vec<Self::Item>>, Error> {
        Ok(None)
    }

    /// One part of a fresh state, and where the next begins if there is one.
    fn page(&mut self, tree: TreeView<'_>, start: &Start) -> Result<(Self::Item, Option<String>), Error>;

    /// The messages for one write.
    fn changed(
        &mut self,
        tree: TreeView<'_>,
        change: Change<'_>,
    ) -> Result<impl IntoIterator<Item = Self::Item>, Error>;

    /// Fields to add to the last message of a state or of a write.
    fn seal(_zxid: Zxid) -> Option<Self::Item> {
        None
    }

    /// Whether the stream has said all that it will.
    fn is_over(&self) -> bool {
        false
    }
}

/// The top of the subtree, and all else that the request says.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Variant(pub Path, pub String);

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Start {
    /// The first page of a new stream.
    New,
    /// The first page of a stream that could not resume.
    AfterGap,
    /// A later page.
    After(String),
}

impl Start {
    pub fn after(&self) -> Option<&str> {
        if let Self::After(last) = self { Some(last) } else { None }
    }
}

/// What one write did to a feed's topics.
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub events: &'a [&'a Event],
    /// At the top of a subtree, right after the write. A replay has none.
    pub first_claim: Option<(&'a str, &'a Node)>,
}
