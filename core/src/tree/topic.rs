//! What can be watched.

use super::event::Event;
use crate::types::{HoldId, Path, SessionId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// Every event of this node, which need not exist.
    Node(Path),
    /// The creation and the deletion of its children.
    Children(Path),
    /// Every event of this node and of all below it.
    Subtree(Path),
    /// The session is resumed, closed or expired.
    Session(SessionId),
    /// A hold that has made no node of its own is released or exchanged.
    Hold(SessionId, HoldId),
}

impl Topic {
    pub fn covers(&self, event: &Event) -> bool {
        match self {
            Self::Node(path) => event.path == *path,
            Self::Children(path) => {
                event.changes_children()
                    && event.path.split().is_some_and(|(parent, _)| parent == path.as_str())
            }
            Self::Subtree(path) => event.path.below(path).is_some(),
            Self::Session(_) | Self::Hold(..) => false,
        }
    }
}
