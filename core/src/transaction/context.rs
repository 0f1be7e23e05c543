//! One transaction under way: who asks, what it has done so far, and how it is undone.

use smallvec::SmallVec;

use crate::tree::{Event, EventKind, HoldPart, Sessions, Tree, TreeView};
use crate::types::{Caller, ClusterVersion, HoldId, SessionId, Zxid};

pub(crate) struct Transaction<'a> {
    pub tree: &'a mut Tree,
    pub events: &'a mut Vec<Event>,
    pub caller: &'a Caller,
    pub session: Option<SessionId>,
    pub zxid: Zxid,
    pub time: i64,
    /// What the steps have added to the request's hold.
    pub hold_parts: SmallVec<HoldPart, 1>,
    /// An earlier hold of the session, which is released once the request has its own.
    pub traded_hold: Option<HoldId>,
    /// How many nodes of quotas it has written, and how many descendants it has deleted. Both are limited.
    pub(super) quota_nodes: usize,
    pub(super) descendants: usize,
    /// Of the value that the present step writes.
    pub(super) validation: Option<Validation>,
    pub(super) obeys_quotas: bool,
    sessions: &'a Sessions,
    first_event: usize,
    /// A step checks before it changes, so the last one needs no copy to go back to. That keeps the common
    /// writes, which have one step, free of copying.
    may_still_fail: bool,
    saved: Option<Tree>,
}

/// A member's verdict on the value that a step writes to a node with a schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Validation {
    /// The zxid that declared the schema.
    pub schema: Zxid,
    /// Where and why the value does not fit it.
    pub fault: Option<String>,
}

/// Who asks for a transaction, and its place in the log.
pub(crate) struct Requester<'a> {
    pub caller: &'a Caller,
    pub session: Option<SessionId>,
    pub zxid: Zxid,
    pub time: i64,
}

impl<'a> Transaction<'a> {
    pub fn begin(
        tree: &'a mut Tree,
        sessions: &'a Sessions,
        events: &'a mut Vec<Event>,
        requester: Requester<'a>,
    ) -> Self {
        let Requester { caller, session, zxid, time } = requester;
        Self {
            first_event: events.len(),
            tree,
            events,
            caller,
            session,
            zxid,
            time,
            hold_parts: SmallVec::new(),
            traded_hold: None,
            quota_nodes: 0,
            descendants: 0,
            validation: None,
            obeys_quotas: true,
            sessions,
            may_still_fail: false,
            saved: None,
        }
    }

    pub fn begin_step(&mut self, steps_after: usize) {
        self.may_still_fail = steps_after > 0;
    }

    /// What it has changed so far.
    pub fn own_events(&self) -> &[Event] {
        &self.events[self.first_event..]
    }

    pub fn roll_back(self) {
        if let Some(saved) = self.saved {
            *self.tree = saved;
        }
        self.events.truncate(self.first_event);
    }

    /// Gives what the request now holds.
    pub fn commit(mut self) -> SmallVec<HoldPart, 1> {
        self.show_values_under_last_acl();
        self.hold_parts
    }

    /// A transaction that writes a value and then protects it must not show it to the node's earlier readers.
    fn show_values_under_last_acl(&mut self) {
        let events = &mut self.events[self.first_event..];
        if events.iter().any(|event| event.kind == EventKind::AclChanged) {
            for event in events {
                // An earlier value must not become more public either.
                if let Some(node) = self.tree.get(event.path.as_str())
                    && matches!(event.kind, EventKind::Created | EventKind::DataChanged)
                    && (event.acl.is_open() || node.data == event.data)
                {
                    event.acl = node.acl.clone();
                }
            }
        }
    }

    pub fn is_at_least(&self, version: ClusterVersion) -> bool {
        self.tree.version >= version
    }

    pub fn view(&self) -> TreeView<'_> {
        TreeView { tree: self.tree, caller: self.caller, sessions: self.sessions, verdicts: None }
    }

    /// Comes before every change to the tree.
    pub fn prepare_change(&mut self) {
        if self.may_still_fail && self.saved.is_none() {
            self.saved = Some(self.tree.clone());
        }
    }

    /// For a step that makes several changes, and may fail between them.
    pub fn expect_many_changes(&mut self) {
        self.may_still_fail = true;
    }
}
