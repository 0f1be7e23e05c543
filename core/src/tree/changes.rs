//! All that a command changed, for those who watch.

use super::event::Event;
use super::topic::Topic;
use crate::types::SessionId;

/// A change to a session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// It was resumed, closed or expired, which ends the attachment that it had.
    Detached(SessionId),
    /// A hold was released or exchanged, or has another attempt. This is the first of the topics that it had.
    HoldChanged(Topic),
}

/// In order.
#[derive(Debug, Default)]
pub struct Changes {
    pub events: Vec<Event>,
    pub notices: Vec<Notice>,
}
