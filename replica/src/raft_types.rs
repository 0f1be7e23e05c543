//! What the Raft log holds, and openraft's types for it.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::config::MemberId;

openraft::declare_raft_types!(
    pub Types:
        D = Batch,
        R = (),
        Node = openraft::BasicNode,
        LeaderId = openraft::impls::leader_id_std::LeaderId<u64, MemberId>,
);

pub type Entry = openraft::type_config::alias::EntryOf<Types>;
pub type LogId = openraft::type_config::alias::LogIdOf<Types>;
pub type Vote = openraft::type_config::alias::VoteOf<Types>;
pub type Membership = openraft::Membership<MemberId, openraft::BasicNode>;
pub type StoredMembership = openraft::type_config::alias::StoredMembershipOf<Types>;
pub type SnapshotMeta = openraft::type_config::alias::SnapshotMetaOf<Types>;

pub(crate) fn term_of(id: &LogId) -> u64 {
    id.leader_id.term
}

/// Many commands in one log entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// `None` for a leader's own decisions, which are never sent twice.
    pub origin: Option<Origin>,
    /// The leader's wall clock, in milliseconds since 1970.
    pub time_ms: i64,
    /// The commands, encoded once by the member that took them.
    pub commands: Bytes,
}

/// A batch's place among those of its member. Only the next in order is applied, so a member can
/// send its batches again to any leader, and each takes effect once and in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub member: MemberId,
    /// Rises whenever the member restarts or gives up on its batches.
    pub generation: u64,
    /// Counts from 1 within a generation.
    pub number: u64,
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of commands", self.commands.len())
    }
}
