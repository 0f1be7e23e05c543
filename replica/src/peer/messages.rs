//! What members say to each other. All of it is encoded by position.

use std::collections::BTreeMap;

use bytes::Bytes;
use latchd_core::{SessionId, Zxid};
use openraft::raft::{
    AppendEntriesRequest, SnapshotResponse, StreamAppendResult, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use serde::{Deserialize, Serialize};

use crate::config::{MemberConfig, MemberId};
use crate::raft_types::{Origin, Types, Vote};
use crate::state_machine::Digests;

/// Members of different versions read these by position: add variants at the end.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Append(AppendEntriesRequest<Types>),
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    TransferLeader(TransferLeaderRequest<Types>),
    /// Chunks follow on the same connection. It is answered once the snapshot is installed.
    Snapshot(Vote),
    /// An empty one is the last.
    Chunk(Bytes),
    /// Never answered: its origin sees it applied, or sends it again.
    Propose(Origin, Bytes),
    Round(Vec<SessionId>),
    Report,
    Change(Change),
    /// From one member's server to another's.
    Question(Bytes),
    /// A `Round` from a member that was still in this term after the round began. From cluster version 2.
    RoundInTerm(u64, Vec<SessionId>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Response {
    /// The member cannot do that now.
    Declined,
    Append(StreamAppendResult<Types>),
    Vote(VoteResponse<Types>),
    TransferLeader(TransferLeaderResponse<Types>),
    Snapshot(SnapshotResponse<Types>),
    Chunk,
    Round(Option<Round>),
    Report(Report),
    Changed(Result<(), AdminError>),
    NotAMember,
    Answer(Bytes),
}

/// The leader's answer, once a quorum has confirmed that it still leads.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Round {
    pub term: u64,
    /// Every write acknowledged before the round began is at or below this log index.
    pub index: u64,
    /// Those of the sessions whose expiry is already proposed.
    pub expiring: Vec<SessionId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It has no quorum, or has not caught up.
    Looking,
    Leader,
    Follower,
    Observer,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Looking => "looking",
            Self::Leader => "leader",
            Self::Follower => "follower",
            Self::Observer => "observer",
        }
    }
}

/// What a member says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub role: Role,
    pub term: u64,
    /// The index of the last log entry that it has applied.
    pub applied: u64,
    pub zxid: Zxid,
    pub version: String,
    /// Its log has an entry of some leader's.
    pub(crate) formed: bool,
    pub(crate) serving: bool,
    /// It is about to exit, or its disk is full.
    pub(crate) unfit_to_lead: bool,
    /// Each with its peer address.
    pub(crate) voters: BTreeMap<MemberId, String>,
    pub(crate) digests: Digests,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    /// The member must be running, with an empty directory. A voter gets its vote once it has caught up.
    Add(MemberId, MemberConfig),
    Remove(MemberId),
    Promote(MemberId),
    /// To this voter, or to the one that is furthest on.
    TransferLeader(Option<MemberId>),
    /// Adds an observer at this peer address that need not be running yet, as ZooKeeper allows.
    Expect(MemberId, String),
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum AdminError {
    #[error("{0}")]
    Refused(String),
    #[error("the cluster has no leader at the moment")]
    NoLeader,
    #[error("the change may or may not have been made: {0}")]
    Interrupted(String),
}
